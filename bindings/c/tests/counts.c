/* Work of known cost, and what is read back. */
#include "check.h"

static void calls_add_up(void) {
    cyclometer_results *results, *later;
    char name[] = "pages";
    for (int call = 0; call < 4; call++) touch_in(name, 250);
    name[0] = 'c';
    touch(500);
    OK(cyclometer_collect(&results));
    touch_in("pages", 1000);
    OK(cyclometer_collect(&later));

    const cyclometer_region *region = cyclometer_results_at(results, 0);
    CHECK(cyclometer_results_length(results) == 1 && !cyclometer_results_at(results, 1));
    CHECK(strcmp(cyclometer_region_name(region), "pages") == 0);
    CHECK(cyclometer_region_calls(region) == 4 && cyclometer_region_threads(region) == 1);
    CHECK(has_faults(results, "pages", 1000, CYCLOMETER_EXACT));
    CHECK(has_faults(later, "pages", 2000, CYCLOMETER_EXACT));
    cyclometer_results_free(results);
    cyclometer_results_free(later);
}

static void each_value_has_its_mark(void) {
    cyclometer_results *results;
    uint64_t count;
    double ratio;
    OK(cyclometer_set_events("page-faults,user-time,instructions,task-clock,wall-time"));
    touch_in("pages", 1000);
    touch_in("pages", 1000);
    OK(cyclometer_collect(&results));
    const cyclometer_region *region = cyclometer_results_at(results, 0);

    const cyclometer_value *exact = cyclometer_region_at(region, 0);
    CHECK(strcmp(cyclometer_value_name(exact), "page-faults") == 0);
    CHECK(cyclometer_value_count(exact, NULL) == CYCLOMETER_EXACT);
    CHECK(!cyclometer_value_cause(exact) && !cyclometer_value_reason(exact) && !cyclometer_value_remedy(exact));
    CHECK(says(cyclometer_value_scope(exact), "calling thread only"));

    const cyclometer_value *sampled = cyclometer_region_at(region, 1);
    CHECK(cyclometer_value_count(sampled, &count) == CYCLOMETER_ESTIMATED && count < 60000000000);
    CHECK(says(cyclometer_value_cause(sampled), "imprecise") && says(cyclometer_value_reason(sampled), "tick"));
    CHECK(says(cyclometer_value_unit(sampled), "ns") && says(cyclometer_value_source(sampled), "getrusage"));

    const cyclometer_value *instructions = cyclometer_region_at(region, 2);
    if (cyclometer_value_count(instructions, &count) == CYCLOMETER_UNAVAILABLE) {
        CHECK(is_unavailable(instructions, " "));
        CHECK(!says(cyclometer_value_cause(instructions), "no-hardware") || cyclometer_value_remedy(instructions));
    } else {
        CHECK(count >= 2000);
    }

    const cyclometer_value *derived = cyclometer_region_at(region, 5);
    CHECK(cyclometer_region_length(region) == 6 && !cyclometer_region_at(region, 6));
    CHECK(derived == cyclometer_region_find(region, "cpus-utilized"));
    CHECK(says(cyclometer_value_note(derived), "task-clock / wall-time"));
    CHECK(cyclometer_value_number(derived, &ratio) == CYCLOMETER_EXACT && ratio > 0);
    CHECK(cyclometer_value_count(derived, &count) == CYCLOMETER_UNAVAILABLE && count == UINT64_MAX);
    CHECK(says(cyclometer_last_error(), "not a count"));
    cyclometer_results_free(results);
}

static void an_outer_region_includes_the_inner(void) {
    cyclometer_results *results;
    OK(cyclometer_begin("outer"));
    touch(1000);
    touch_in("inner", 300);
    touch_in("inner", 300);
    touch(400);
    OK(cyclometer_end("outer"));
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "outer", 2000, CYCLOMETER_EXACT) && has_faults(results, "inner", 600, CYCLOMETER_EXACT));
    CHECK(cyclometer_results_at(results, 0) == cyclometer_results_find(results, "outer"));
    cyclometer_results_free(results);
}

static void descend(int depth) {
    OK(cyclometer_begin("descend"));
    touch_in("step", 100);
    if (depth > 1) descend(depth - 1);
    OK(cyclometer_end("descend"));
}

static void a_recursion_is_counted_once(void) {
    cyclometer_results *results;
    descend(10);
    OK(cyclometer_collect(&results));
    CHECK(has_faults(results, "descend", 1000, CYCLOMETER_EXACT) && has_faults(results, "step", 1000, CYCLOMETER_EXACT));
    CHECK(cyclometer_region_calls(cyclometer_results_find(results, "descend")) == 1);
    cyclometer_results_free(results);
}

static void peaks_do_not_add_up(void) {
    cyclometer_results *first, *all;
    uint64_t once, often;
    OK(cyclometer_set_events("peak-memory"));
    touch_in("pages", 1000);
    OK(cyclometer_collect(&first));
    for (int call = 0; call < 10; call++) touch_in("pages", 1000);
    OK(cyclometer_collect(&all));
    CHECK(cyclometer_value_count(find(first, "pages", "peak-memory"), &once) != CYCLOMETER_UNAVAILABLE);
    CHECK(cyclometer_value_count(find(all, "pages", "peak-memory"), &often) != CYCLOMETER_UNAVAILABLE);
    CHECK(often >= once && often < 2 * once);
    cyclometer_results_free(first);
    cyclometer_results_free(all);
}

static void a_report_to_read(void) {
    CHECK(cyclometer_begin(NULL) != CYCLOMETER_OK);
    touch_in("\"größe\"\x1b[2J", 1000);
    OK(cyclometer_begin("open"));
    FAILS(cyclometer_report(CYCLOMETER_JSON, "report.json"), UNCLOSED, "\"open\" is still open");
    FAILS(cyclometer_report(CYCLOMETER_TEXT, "-"), UNCLOSED, "\"open\" is still open");
}

MAIN(TEST(calls_add_up), TEST(each_value_has_its_mark), TEST(an_outer_region_includes_the_inner),
     TEST(a_recursion_is_counted_once), TEST(peaks_do_not_add_up), TEST(a_report_to_read))
