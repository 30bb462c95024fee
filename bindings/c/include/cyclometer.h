/* cyclometer: CPU performance counters for named regions of a program.
 *
 *     cyclometer_begin("solve");
 *     solve();
 *     cyclometer_end("solve");
 *     cyclometer_report(CYCLOMETER_TEXT, NULL);
 *
 * Every function may be called from any thread, but not from a signal handler. Strings are UTF-8.
 * Later versions may add functions, statuses and formats; what is here keeps its meaning.
 */
#ifndef CYCLOMETER_H
#define CYCLOMETER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An event that the machine cannot count is no error: its values are unavailable, and say why. */
typedef int cyclometer_status;
enum {
    CYCLOMETER_OK = 0,
    CYCLOMETER_ERROR_ARGUMENT = 1, /* NULL, an empty name, invalid UTF-8, or an unknown format. */
    CYCLOMETER_ERROR_EVENTS = 2,   /* The list of events has bad syntax or an unknown name. */
    CYCLOMETER_ERROR_MISMATCH = 3, /* An end does not match the thread's latest begin. */
    CYCLOMETER_ERROR_UNCLOSED = 4, /* A region is still open, or its thread exited inside it. */
    CYCLOMETER_ERROR_STATE = 5,    /* The events are already in use, or the thread is exiting. */
    CYCLOMETER_ERROR_FORKED = 6,   /* The parent of this process used the library before it forked. */
    CYCLOMETER_ERROR_SYSTEM = 7,   /* The system refused, as when a report cannot be written. */
    CYCLOMETER_ERROR_INTERNAL = 8  /* A bug in cyclometer. Nothing more is counted or reported. */
};

/* One line on the calling thread's latest failure, valid until its next; "" if there was none. */
const char *cyclometer_last_error(void);

/* The library's version, such as "0.1.0". */
const char *cyclometer_version(void);

/* ---- Counting ---- */

/* Chooses the events for all threads, in perf's syntax: "instructions,cycles,page-faults". Call it
 * before the first region. Without it they are those of the environment variable CYCLOMETER_EVENTS,
 * or else wall-time, task-clock, instructions, cycles and page-faults. */
cyclometer_status cyclometer_set_events(const char *events);

/* Begins a region on the calling thread. Regions nest, and those of one name add up over calls and
 * threads. In a recursion only the outermost call is counted. The name is copied. */
cyclometer_status cyclometer_begin(const char *name);

/* Ends the calling thread's innermost region, which must have this name. */
cyclometer_status cyclometer_end(const char *name);

/* ---- Reports ---- */

typedef int cyclometer_format;
enum { CYCLOMETER_TEXT = 0, CYCLOMETER_JSON = 1 };

/* Writes the totals so far. The file is replaced in one step; "-" is standard output, and NULL is
 * standard error. Neither goes through stdio's buffers. With the errors EVENTS, MISMATCH and UNCLOSED
 * the report was written, and says what went wrong. */
cyclometer_status cyclometer_report(cyclometer_format format, const char *path);

/* ---- Results ---- */

/* Regions, values and their strings belong to the results, and never change. Given NULL, each
 * function below gives NULL, a length of 0, or an unavailable value, so calls can be chained. */
typedef struct cyclometer_results cyclometer_results;
typedef struct cyclometer_region cyclometer_region;
typedef struct cyclometer_value cyclometer_value;

/* Copies the totals so far. With the errors EVENTS, MISMATCH and UNCLOSED there are results too;
 * with any other error *results is NULL. Free them whatever the status. */
cyclometer_status cyclometer_collect(cyclometer_results **results);
void cyclometer_results_free(cyclometer_results *results);

/* Regions are in the order of their first use. NULL past the last, or for an unknown name. */
size_t cyclometer_results_length(const cyclometer_results *results);
const cyclometer_region *cyclometer_results_at(const cyclometer_results *results, size_t index);
const cyclometer_region *cyclometer_results_find(const cyclometer_results *results, const char *name);

const char *cyclometer_region_name(const cyclometer_region *region);
uint64_t cyclometer_region_calls(const cyclometer_region *region);   /* Those that have ended. */
uint64_t cyclometer_region_threads(const cyclometer_region *region); /* Those that have used it. */

/* Values are in the order of the events, then come the ratios that they allow, such as "ipc". NULL
 * past the last, or for an unknown name. */
size_t cyclometer_region_length(const cyclometer_region *region);
const cyclometer_value *cyclometer_region_at(const cyclometer_region *region, size_t index);
const cyclometer_value *cyclometer_region_find(const cyclometer_region *region, const char *name);

typedef int cyclometer_quality;
enum { CYCLOMETER_EXACT = 0, CYCLOMETER_ESTIMATED = 1, CYCLOMETER_UNAVAILABLE = 2 };

/* Each gives the quality, and stores the number unless the pointer is NULL. An unavailable number is
 * stored as NaN or UINT64_MAX, never as 0. A ratio or a scaled amount, such as Joules, is not a count:
 * cyclometer_value_count finds it unavailable, and cyclometer_last_error says so. */
cyclometer_quality cyclometer_value_number(const cyclometer_value *value, double *number);
cyclometer_quality cyclometer_value_count(const cyclometer_value *value, uint64_t *count);

const char *cyclometer_value_name(const cyclometer_value *value);
const char *cyclometer_value_unit(const cyclometer_value *value);   /* "events", "ns", "bytes"... */
const char *cyclometer_value_source(const cyclometer_value *value); /* "perf_event", "getrusage"... */
const char *cyclometer_value_scope(const cyclometer_value *value);  /* Whose work, in which modes. */
const char *cyclometer_value_note(const cyclometer_value *value);   /* What it stands for here, or NULL. */

/* Why a value is not exact: a word for programs, such as "no-hardware", and a line for people. Both
 * are NULL only for an exact value. The remedy is NULL where there is none. */
const char *cyclometer_value_cause(const cyclometer_value *value);
const char *cyclometer_value_reason(const cyclometer_value *value);
const char *cyclometer_value_remedy(const cyclometer_value *value);

#ifdef __cplusplus
}
#endif

#endif
