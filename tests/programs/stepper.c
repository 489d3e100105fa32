/*
 * Linked into a program that repeats itself, this has a recording sample each of its instructions.
 * It lets the program warm up, then takes single steps, and ends it when they lead nowhere new.
 */
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    TRAP_FLAG = 0x100,
    WARM_UP_MICROSECONDS = 10000,
    STAY_MICROSECONDS = 200, /* two samples at 10,000 a second */
    PATIENCE = 20000,
};

static void step(int number, siginfo_t *info, void *context)
{
    static greg_t seen[65521];
    static int steps_without_news;
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    greg_t *place = &seen[registers[REG_RIP] % (sizeof seen / sizeof *seen)];
    registers[REG_EFL] |= TRAP_FLAG;
    if (*place && ++steps_without_news == PATIENCE)
        _exit(0);
    if (*place == registers[REG_RIP])
        return;
    steps_without_news = *place ? steps_without_news : 0;
    *place = registers[REG_RIP];
    for (clock_t start = clock(); clock() - start < STAY_MICROSECONDS;)
        continue;
}

__attribute__((constructor)) static void start_stepping(void)
{
    struct sigaction action = {.sa_flags = SA_SIGINFO};
    action.sa_sigaction = step;
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGVTALRM, &action, NULL);
    struct itimerval once = {{0, 0}, {0, WARM_UP_MICROSECONDS}};
    setitimer(ITIMER_VIRTUAL, &once, NULL);
}
