/* Each mistake gets its status and message, and leaves no wrong number. */
#include "check.h"

#include <signal.h>
#include <sys/resource.h>

static int file_says(const char *path, const char *words) {
    char text[4096] = "";
    FILE *file = fopen(path, "r");
    CHECK(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    return says(text, words);
}

static void bad_arguments(void) {
    cyclometer_results *results;
    CHECK(strcmp(cyclometer_last_error(), "") == 0);
    FAILS(cyclometer_set_events(NULL), ARGUMENT, "events is NULL");
    OK(cyclometer_begin("fine"));
    FAILS(cyclometer_begin(NULL), ARGUMENT, "name is NULL");
    FAILS(cyclometer_begin(""), ARGUMENT, "name is empty");
    FAILS(cyclometer_begin("caf\xe9"), ARGUMENT, "not valid UTF-8: \"caf\\xe9\"");
    FAILS(cyclometer_end(NULL), ARGUMENT, "name is NULL");
    FAILS(cyclometer_end("caf\xe9"), ARGUMENT, "not valid UTF-8");
    OK(cyclometer_end("fine"));
    FAILS(cyclometer_collect(NULL), ARGUMENT, "NULL");
    FAILS(cyclometer_report(7, NULL), ARGUMENT, "7 is not a format");
    FAILS(cyclometer_report(CYCLOMETER_JSON, "missing/report.json"), SYSTEM, "missing/report.json");
    FAILS(cyclometer_report(CYCLOMETER_JSON, ""), SYSTEM, "cannot write");
    OK(cyclometer_report(CYCLOMETER_JSON, "caf\xe9.json"));
    CHECK(access("caf\xe9.json", R_OK) == 0);
    OK(cyclometer_collect(&results));
    CHECK(cyclometer_results_length(results) == 1);
    cyclometer_results_free(results);
}

static void what_is_not_there_is_unavailable(void) {
    cyclometer_results *results;
    touch_in("pages", 1);
    OK(cyclometer_collect(&results));
    CHECK(is_unavailable(find(results, "other", "page-faults"), "no such region or event"));
    CHECK(is_unavailable(find(results, "pages", "other"), "no such region or event"));
    CHECK(!find(results, NULL, "page-faults") && !find(results, "pages", NULL) && !find(NULL, "pages", "cycles"));
    CHECK(!cyclometer_results_length(NULL) && !cyclometer_results_at(NULL, 0) && !cyclometer_region_name(NULL));
    CHECK(!cyclometer_region_length(NULL) && !cyclometer_region_at(NULL, 0) && !cyclometer_value_name(NULL));
    cyclometer_results_free(results);
    cyclometer_results_free(NULL);
}

static void a_long_message_is_cut_between_letters(void) {
    char name[3001] = "";
    for (int letter = 0; letter < 1000; letter++) strcat(name, "€");
    FAILS(cyclometer_end(name), MISMATCH, "the region \"€");
    const char *message = cyclometer_last_error();
    CHECK(strcmp(message + strlen(message) - strlen("€"), "€") == 0);
}

static void wrong_or_late_events(void) {
    cyclometer_results *results;
    setenv("CYCLOMETER_EVENTS", "cycles", 1);
    FAILS(cyclometer_set_events("page-fautls"), EVENTS, "nearest: page-faults");
    FAILS(cyclometer_set_events("{cycles"), EVENTS, "column");
    OK(cyclometer_set_events("wall-time"));
    OK(cyclometer_set_events("page-faults"));
    touch_in("pages", 1000);
    FAILS(cyclometer_set_events("cycles"), STATE, "after the first region");
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "pages", 1000, CYCLOMETER_EXACT) && !find(results, "pages", "cycles"));
    cyclometer_results_free(results);
}

static void wrong_events_in_the_environment(void) {
    cyclometer_results *results;
    setenv("CYCLOMETER_EVENTS", "page-fautls", 1);
    FAILS(cyclometer_begin("pages"), EVENTS, "CYCLOMETER_EVENTS: unknown event");
    FAILS(cyclometer_end("pages"), EVENTS, "CYCLOMETER_EVENTS: unknown event");
    FAILS(cyclometer_report(CYCLOMETER_TEXT, "report"), EVENTS, "CYCLOMETER_EVENTS: unknown event");
    FAILS(cyclometer_collect(&results), EVENTS, "CYCLOMETER_EVENTS: unknown event");
    CHECK(cyclometer_results_length(results) == 0);
    CHECK(file_says("report", "warning: CYCLOMETER_EVENTS: unknown event"));
    cyclometer_results_free(results);
    OK(cyclometer_set_events("page-faults"));
    touch_in("pages", 1);
}

static void an_end_without_a_begin(void) {
    cyclometer_results *results;
    touch_in("pages", 1000);
    OK(cyclometer_begin("outer"));
    touch(1000);
    FAILS(cyclometer_end("pages"), MISMATCH, "\"pages\" was ended on a thread where it was not open");
    OK(cyclometer_end("outer"));
    FAILS(cyclometer_collect(&results), MISMATCH, "\"pages\"");
    CHECK(is_unavailable(find(results, "pages", "page-faults"), "not open"));
    CHECK(has_faults(results, "outer", 1000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
}

static void a_skipped_end(void) {
    cyclometer_results *results;
    OK(cyclometer_begin("outer"));
    OK(cyclometer_begin("inner"));
    touch(1000);
    FAILS(cyclometer_end("outer"), MISMATCH, "\"inner\" was still open when \"outer\"");
    touch_in("inner", 1);
    FAILS(cyclometer_collect(&results), MISMATCH, "\"inner\"");
    CHECK(is_unavailable(find(results, "inner", "page-faults"), "still open when"));
    CHECK(has_faults(results, "outer", 1000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
}

static void results_while_a_region_is_open(void) {
    cyclometer_results *results;
    touch_in("again", 1000);
    OK(cyclometer_begin("again"));
    OK(cyclometer_begin("first"));
    FAILS(cyclometer_collect(&results), UNCLOSED, "\"again\" is still open");
    CHECK(has_faults(results, "again", 1000, CYCLOMETER_ESTIMATED));
    CHECK(is_unavailable(find(results, "first", "page-faults"), "still open"));
    cyclometer_results_free(results);
    touch(2000);
    OK(cyclometer_end("first"));
    OK(cyclometer_end("again"));
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "again", 3000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
}

static void a_report_that_does_not_fit(void) {
    struct rlimit limit = {16, 16};
    signal(SIGXFSZ, SIG_DFL);
    touch_in("pages", 1);
    OK(cyclometer_report(CYCLOMETER_TEXT, "report"));
    touch_in("pages", 1);
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    FAILS(cyclometer_report(CYCLOMETER_TEXT, "report"), SYSTEM, "too large");
    CHECK(file_says("report", "pages: 1 call"));
    CHECK(signal(SIGXFSZ, SIG_DFL) == SIG_DFL);
}

static void a_loop_that_lacks_its_end(void) {
    for (int call = 0; call < 1000000; call++) OK(cyclometer_begin("loop"));
    FAILS(cyclometer_begin("loop"), UNCLOSED, "inside 1000000 open regions");
}

MAIN(TEST(bad_arguments), TEST(what_is_not_there_is_unavailable), TEST(a_long_message_is_cut_between_letters),
     TEST(wrong_or_late_events), TEST(wrong_events_in_the_environment), TEST(an_end_without_a_begin),
     TEST(a_skipped_end), TEST(results_while_a_region_is_open), TEST(a_report_that_does_not_fit),
     TEST(a_loop_that_lacks_its_end))
