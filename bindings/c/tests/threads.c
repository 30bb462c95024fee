/* Threads and processes that come and go. */
#include "check.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { THREADS = 16 };
static pthread_barrier_t barrier;

static void *work_beside_others(void *unused) {
    pthread_barrier_wait(&barrier);
    for (int call = 0; call < 10; call++) touch_in("work", 100);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void run_together(void) {
    pthread_t threads[THREADS];
    cyclometer_results *results;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int index = 0; index < THREADS; index++) CHECK(!pthread_create(&threads[index], NULL, work_beside_others, NULL));
    pthread_barrier_wait(&barrier);
    for (int look = 0; look < 20; look++) {
        cyclometer_status status = cyclometer_collect(&results);
        CHECK(status == CYCLOMETER_OK || status == CYCLOMETER_ERROR_UNCLOSED);
        cyclometer_results_free(results);
    }
    pthread_barrier_wait(&barrier);
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
}

static void threads_add_up(void) {
    cyclometer_results *results;
    run_together();
    OK(cyclometer_collect(&results));
    const cyclometer_region *work = cyclometer_results_find(results, "work");
    CHECK(cyclometer_region_calls(work) == 10 * THREADS && cyclometer_region_threads(work) == THREADS);
    CHECK(has_faults(results, "work", 1000 * THREADS, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
}

/* The kernel's accounting stands in for the threads that get no descriptor. */
static void too_few_descriptors(void) {
    cyclometer_results *results;
    struct rlimit limit;
    OK(cyclometer_set_events("page-faults"));
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 8;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    run_together();
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "work", 1000 * THREADS, CYCLOMETER_EXACT) ||
          has_faults(results, "work", 1000 * THREADS, CYCLOMETER_ESTIMATED));
    cyclometer_results_free(results);
}

static void *work_briefly(void *unused) {
    touch_in("brief", 50);
    return unused;
}

static int open_descriptors(void) {
    int count = 0;
    DIR *directory = opendir("/proc/self/fd");
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}

static void exited_threads_leave_only_their_totals(void) {
    cyclometer_results *results;
    touch_in("main", 1);
    int before = open_descriptors();
    for (int index = 0; index < 100; index++) on_a_thread(work_briefly);
    CHECK(open_descriptors() == before);
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "brief", 5000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
}

static void *exit_inside(void *unused) {
    OK(cyclometer_begin("brief"));
    pthread_exit(unused);
}

static void a_thread_exits_inside_a_region(void) {
    cyclometer_results *results;
    on_a_thread(work_briefly);
    on_a_thread(exit_inside);
    FAILS(cyclometer_collect(&results), UNCLOSED, "a thread exited inside the region \"brief\"");
    CHECK(is_unavailable(find(results, "brief", "page-faults"), "a thread exited"));
    cyclometer_results_free(results);
}

static void *be_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    touch_in("cancelled", 1000);
    pthread_testcancel();
    CHECK(!"reached");
    return unused;
}

static void cancellation_waits_for_the_library(void) {
    cyclometer_results *results;
    on_a_thread(be_cancelled);
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "cancelled", 1000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
}

static void *end_another_s(void *unused) {
    FAILS(cyclometer_end("handed over"), MISMATCH, "not open");
    return unused;
}

static void a_region_stays_on_its_thread(void) {
    OK(cyclometer_begin("handed over"));
    on_a_thread(end_another_s);
    CHECK(strcmp(cyclometer_last_error(), "") == 0);
}

static void in_a_child(void (*work)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        work();
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void be_refused(void) {
    cyclometer_results *results;
    FAILS(cyclometer_end("parent"), FORKED, "forked");
    FAILS(cyclometer_begin("child"), FORKED, "forked");
    FAILS(cyclometer_report(CYCLOMETER_TEXT, NULL), FORKED, "forked");
    FAILS(cyclometer_collect(&results), FORKED, "forked");
    CHECK(!results);
    touch(5000);
}

static void a_child_is_refused_and_its_parent_goes_on(void) {
    cyclometer_results *results;
    OK(cyclometer_begin("parent"));
    in_a_child(be_refused);
    touch(5000);
    OK(cyclometer_end("parent"));
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "parent", 5000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
}

static void a_child_of_an_earlier_fork_counts(void) { in_a_child(threads_add_up); }

static void look_at_exit(void) {
    cyclometer_results *results;
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "pages", 1000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
    /* In a static program glibc keeps the main thread's storage to the end. */
    cyclometer_status status = cyclometer_begin("late");
    CHECK(status == CYCLOMETER_OK || (status == CYCLOMETER_ERROR_STATE && says(cyclometer_last_error(), "exiting")));
}

static void results_outlive_main(void) {
    atexit(look_at_exit);
    touch_in("pages", 1000);
}

MAIN(TEST(threads_add_up), TEST(too_few_descriptors), TEST(exited_threads_leave_only_their_totals),
     TEST(a_thread_exits_inside_a_region), TEST(cancellation_waits_for_the_library),
     TEST(a_region_stays_on_its_thread), TEST(a_child_is_refused_and_its_parent_goes_on),
     TEST(a_child_of_an_earlier_fork_counts), TEST(results_outlive_main))
