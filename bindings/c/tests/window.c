/* Nothing is allocated or freed between a region's two reads. This program replaces glibc's allocator
 * and clock, and notes at each read of the clock how often the allocator has been called. */
#include "check.h"

#include <sys/syscall.h>
#include <time.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void __libc_free(void *);

static volatile long allocator_calls, calls_at_last_read, reads;

void *malloc(size_t size) { return allocator_calls++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocator_calls++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocator_calls++, __libc_realloc(old, size); }
void free(void *old) { allocator_calls++, __libc_free(old); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    reads++, calls_at_last_read = allocator_calls;
    return (int)syscall(SYS_clock_gettime, clock, time);
}

static void check_window(const char *name) {
    OK(cyclometer_begin(name));
    long at_start = calls_at_last_read, reads_at_start = reads;
    OK(cyclometer_end(name));
    CHECK(reads == reads_at_start + 1 && calls_at_last_read == at_start);
    /* The sums are made afterwards, which shows that the library's allocations are seen. */
    CHECK(allocator_calls > at_start);
}

int main(void) {
    OK(cyclometer_set_events("wall-time,page-faults"));
    check_window("first");
    check_window("first");
    OK(cyclometer_begin("outer"));
    check_window("inner");
    return 0;
}
