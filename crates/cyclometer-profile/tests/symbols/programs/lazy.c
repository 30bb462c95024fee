// Run with LD_BIND_NOT, each call goes through its stub, the PLT's header and ld.so's resolver.
#include <stdlib.h>
#include <time.h>

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 3)
        for (int round = 0; round < 1000; round++)
            rand();
}
