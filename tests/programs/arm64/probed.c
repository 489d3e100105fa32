/* Fires a static probe, and allocates. */
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

static void *volatile block;

__attribute__((noinline)) static void sell(const char *item, volatile int *counts)
{
    STAP_PROBE3(till, sold, item, counts[1], -7);
    block = malloc(1 << 20);
    free(block);
}

int main(void)
{
    for (int i = 0; i < 100; i++) {
        sell("tea", (volatile int[]){0, 42});
        usleep(5000);
    }
    return 0;
}
