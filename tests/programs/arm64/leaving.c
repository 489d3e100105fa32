/* Leaves its stack by longjmp() and swapcontext(), and asks the vDSO the time, for a second. */
#include <setjmp.h>
#include <time.h>
#include <ucontext.h>

#define FUNCTION __attribute__((noinline, used)) static

static jmp_buf back;
static ucontext_t home, away;
static volatile long sink;

FUNCTION void jumper(void)
{
    _longjmp(back, 1);
}

FUNCTION void catcher(void)
{
    if (!_setjmp(back))
        jumper();
    sink++;
}

#ifdef __clang__ /* which lints this, and has neither for arm64 */
#define __builtin_setjmp(place) _setjmp((void *)(place))
#define __builtin_longjmp(place, value) _longjmp((void *)(place), value)
#endif

/* The compiler's own, which Ruby uses. */
FUNCTION void leaper(void **place)
{
    __builtin_longjmp(place, 1);
}

FUNCTION void lander(void)
{
    static void *place[5];
    if (!__builtin_setjmp(place))
        leaper(place);
    sink++;
}

FUNCTION void coroutine(void)
{
    for (;;) {
        for (int i = 0; i < 2000; i++)
            sink++;
        swapcontext(&away, &home);
    }
}

FUNCTION void timer(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink++;
}

int main(void)
{
    static char stack[1 << 16];
    getcontext(&away);
    away.uc_stack = (stack_t){stack, 0, sizeof stack};
    makecontext(&away, coroutine, 0);
    while (clock() < CLOCKS_PER_SEC) {
        for (int i = 0; i < 100; i++) {
            catcher();
            lander();
            timer();
        }
        swapcontext(&home, &away);
    }
    return 0;
}
