/* Touches each kind of memory from a line of its own. The comments name the lines for the tests. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 65536 /* No smaller than any system's. */
#define TOUCH(memory, pages) for (int page = 1; page <= pages; page++) ((volatile char *)memory)[page * PAGE] = 1

char filled[8 * PAGE] = {1};
static char zeroed[10 * PAGE];
volatile long watched;

static void deep(void) {
    char frame[10 * PAGE];
    TOUCH(frame, 7); /* stack */
}

int main(void) {
    TOUCH(filled, 5); /* filled */
    TOUCH(zeroed, 8); /* zeroed */
    char *heap = sbrk(8 * PAGE), *mapped = mmap(0, 12 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    TOUCH(heap, 6); /* heap */
    TOUCH(mapped, 9); /* mapped */
    deep();
    for (int turn = 0; turn < 25; turn++) watched = turn;
    return 0;
}
