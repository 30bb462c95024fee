/* Prints libpfm4's config and config1 for each name on standard input, or "-" if it has none.
   It declares what it calls, since the library's headers are a package of their own. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int pfm_initialize(void);
int pfm_get_os_event_encoding(const char *name, int modes, int os, void *argument);

int main(void) {
    char name[1024];
    if (pfm_initialize() != 0) return 1;
    while (fgets(name, sizeof name, stdin)) {
        uint64_t attr[32] = {0};
        void *argument[5] = {attr};
        name[strcspn(name, "\n")] = 0;
        /* User and kernel mode, for perf_event. */
        if (pfm_get_os_event_encoding(name, 9, 1, argument) == 0)
            printf("%" PRIu64 " %" PRIu64 "\n", attr[1], attr[7]);
        else
            puts("-");
    }
    return 0;
}
