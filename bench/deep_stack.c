/* deep_stack SECONDS: uses that much CPU time, a hundred functions deep. */
#include <stdlib.h>
#include <time.h>

static double seconds;

__attribute__((noinline)) static long innermost(long value)
{
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        for (int turn = 0; turn < 1000000; turn++)
            __asm__ volatile("");
    return value;
}

/* Every frame is another function. Each keeps one to three values across its call. */
static volatile long unknown = 1;
#define CALLER(name, callee, kept)                                                \
    __attribute__((noinline)) static long name(long value)                        \
    {                                                                             \
        long second = (kept) > 1 ? unknown : 0, third = (kept) > 2 ? unknown : 0; \
        return ((callee(value + 1) ^ value) + second) * (third + 1);              \
    }
#define TWO(name, callee) CALLER(name##_a, callee, 2) CALLER(name, name##_a, 1)
#define SIX(name, callee) \
    TWO(name##_b, callee) \
    TWO(name##_c, name##_b) CALLER(name##_d, name##_c, 3) CALLER(name, name##_d, 2)
#define TWENTY_FOUR(name, callee) \
    SIX(name##_e, callee) SIX(name##_f, name##_e) SIX(name##_g, name##_f) SIX(name, name##_g)
TWENTY_FOUR(first, innermost)
TWENTY_FOUR(second_run, first)
TWENTY_FOUR(third_run, second_run)
TWENTY_FOUR(outermost, third_run)

int main(int argc, char **argv)
{
    seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    unknown = outermost(unknown);
    return 0;
}
