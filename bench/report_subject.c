/*
 * Spends its time in many different stacks, all with frame pointers, so that perf can record them
 * as cheaply as it is able. usage: report-subject CPU_SECONDS
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEPTH = 20,
    LEAF_ROUNDS = 2000,
    CALLS_PER_CHECK = 1000
};

typedef uint64_t step(uint64_t path, unsigned depth);
static step *const steps[16];

static uint64_t scramble(uint64_t value)
{
    return value * 6364136223846793005 + (value >> 29) + 1;
}

/* The path has two bits for each branch, and there is a branch at every third level. */
static inline __attribute__((always_inline)) uint64_t descend(uint64_t path, unsigned depth,
                                                              unsigned self)
{
    if (depth == 0) {
        for (unsigned i = 0; i < LEAF_ROUNDS; i++)
            path = scramble(path);
        return path;
    }
    unsigned branch = depth % 3 == 0 ? path >> depth & 3 : 0;
    return steps[(self * 5 + branch + 1) % 16](path, depth - 1) + self;
}

#define EACH_STEP(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DEFINE(n)                                          \
    static uint64_t step##n(uint64_t path, unsigned depth) \
    {                                                      \
        return descend(path, depth, n);                    \
    }
#define LIST(n) step##n,

EACH_STEP(DEFINE)
static step *const steps[16] = {EACH_STEP(LIST)};

int main(int argc, char **argv)
{
    double seconds = argc == 2 ? strtod(argv[1], NULL) : 1;
    volatile uint64_t path = 1;
    while ((double)clock() / CLOCKS_PER_SEC < seconds)
        for (unsigned i = 0; i < CALLS_PER_CHECK; i++)
            path = steps[0](path, DEPTH);
    return 0;
}
