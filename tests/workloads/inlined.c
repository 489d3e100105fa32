/*
 * However its debug information is stored, the hot stack is main, outer, middle, leaf. It is
 * compiled twice, the second time with -DSECOND, so that the hot unit is not a file's first.
 */
#include <time.h>

#define INLINED static inline __attribute__((always_inline))

#ifdef SECOND
#define OUTER outer
#else
#define OUTER unused_outer
#endif

extern volatile int rare;
void outer(void), unused_outer(void);

INLINED void leaf(void)
{
    for (int turn = 0; turn < 1000000; turn++) /* in leaf */
        if (__builtin_expect(rare, 0))         /* in leaf, and so it has several ranges */
            rare = (int)clock();               /* in leaf */
}

INLINED void middle(void)
{
    leaf();
    rare = 0;
}

__attribute__((noinline)) void OUTER(void)
{
    rare = 0; /* GCC's DWARF 4 loses a call that is inlined at a unit's first byte */
    middle();
    rare = 0;
}

#ifndef SECOND
volatile int rare;

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        outer();
}
#endif
