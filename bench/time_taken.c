/*
 * time_taken SECONDS: spins on the clock, and prints the share of the time that went missing.
 * Gaps over half a millisecond are other programs' turns, and count on neither side.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    const double shortest_gap = 1e-6, longest_gap = 500e-6;
    double wanted = argc > 1 ? strtod(argv[1], NULL) : 1, total = 0, missing = 0;
    for (double last = now(); total < wanted;) {
        double gap = now() - last;
        last += gap;
        total += gap < longest_gap ? gap : 0;
        missing += gap > shortest_gap && gap < longest_gap ? gap : 0;
    }
    printf("%f\n", missing / total);
    return 0;
}
