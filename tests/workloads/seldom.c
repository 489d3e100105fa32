/* Usage: seldom MICROSECONDS. Waits for a line, then allocates with such pauses, and counts. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static long unit;

OWN_FRAME static void few(void)
{
    free(malloc(unit));
}

OWN_FRAME static void many(void)
{
    free(calloc(3, unit));
}

OWN_FRAME static void medium(void)
{
    void *block = realloc(NULL, 2 * unit);
    free(block);
}

OWN_FRAME static void large(void)
{
    void *block;
    if (posix_memalign(&block, 64, 4 * unit) == 0)
        free(block);
}

int main(int argc, char **argv)
{
    long pause = argc > 1 ? strtol(argv[1], NULL, 10) : 0, rounds = pause ? 100 : 200000;
    void (*const works[])(void) = {few, many, medium, large};
    unit = pause ? 1 << 20 : 64;
    puts("ready");
    fflush(stdout);
    getchar();
    /* A process is watched from its first sample on. */
    for (clock_t start = clock(); clock() < start + CLOCKS_PER_SEC / 5;)
        continue;
    for (long i = 0; i < rounds * 4; i++) {
        works[i % 4]();
        if (pause)
            usleep(pause);
    }
    printf("few %ld\nmany %ld\nmedium %ld\nlarge %ld\n", rounds * unit, rounds * 3 * unit,
           rounds * 2 * unit, rounds * 4 * unit);
    return 0;
}
