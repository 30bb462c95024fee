/* What the test programs share. Each runs the one case that its argument names. */
#define _GNU_SOURCE
#include <cyclometer.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) check((condition) != 0, #condition, __LINE__)
#define OK(call) CHECK((call) == CYCLOMETER_OK)
#define FAILS(call, error, words) CHECK((call) == CYCLOMETER_ERROR_##error && says(cyclometer_last_error(), words))

static inline void check(int holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, cyclometer_last_error());
        cyclometer_report(CYCLOMETER_TEXT, NULL);
        _exit(1);
    }
}

static inline int says(const char *text, const char *words) { return text && strstr(text, words); }

/* Causes one page fault for each page. */
static inline void touch(size_t pages) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (size_t index = 0; index < pages; index++) ((volatile char *)memory)[index * page] = 1;
    munmap(memory, pages * page);
}

static inline void touch_in(const char *region, size_t pages) {
    OK(cyclometer_begin(region));
    touch(pages);
    OK(cyclometer_end(region));
}

static inline const cyclometer_value *find(const cyclometer_results *results, const char *region, const char *event) {
    return cyclometer_region_find(cyclometer_results_find(results, region), event);
}

/* Valgrind's own faults are counted too, so under it there is no upper bound. */
static inline int has_faults(const cyclometer_results *results, const char *region, uint64_t pages,
                             cyclometer_quality quality) {
    uint64_t faults;
    return cyclometer_value_count(find(results, region, "page-faults"), &faults) == quality && faults >= pages &&
           (faults <= pages + pages / 50 + 20 || getenv("UNDER_VALGRIND"));
}

static inline int is_unavailable(const cyclometer_value *value, const char *reason) {
    uint64_t count = 0;
    double number = 0;
    return cyclometer_value_count(value, &count) == CYCLOMETER_UNAVAILABLE && count == UINT64_MAX &&
           cyclometer_value_number(value, &number) == CYCLOMETER_UNAVAILABLE && isnan(number) &&
           cyclometer_value_cause(value) && says(cyclometer_value_reason(value), reason);
}

static inline void on_a_thread(void *(*work)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

struct test {
    const char *name;
    void (*run)(void);
};

#define TEST(function) {#function, function}
#define MAIN(...)                                                                \
    int main(int argc, char **argv) {                                            \
        const struct test tests[] = {__VA_ARGS__};                               \
        for (size_t index = 0; index < sizeof tests / sizeof *tests; index++) {  \
            if (argc > 1 && strcmp(argv[1], tests[index].name) == 0) {           \
                tests[index].run();                                              \
                return 0;                                                        \
            }                                                                    \
        }                                                                        \
        return 2;                                                                \
    }
