/*
 * known_stacks MODE SECONDS [NUMBER]
 *
 * In every mode, the innermost function determines the only callers that it can have.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spinning.h"

static double seconds;
static long number;
static char **arguments;

#define LEAF(name)               \
    FRAME static void name(void) \
    {                            \
        SPIN();                  \
    }

/* Frames of the same size and shape, so that a stale stack would unwind without a hitch. */
#define PADDED(name, callee)                            \
    FRAME static void name(void)                        \
    {                                                   \
        char padding[number * 1024 / 2 + 1];            \
        __asm__ volatile("" ::"r"(padding) : "memory"); \
        callee();                                       \
        STAY();                                         \
    }

LEAF(leaf_a)
LEAF(leaf_b)
PADDED(middle_a, leaf_a)
PADDED(middle_b, leaf_b)
PADDED(outer_a, middle_a)
PADDED(outer_b, middle_b)

/* NUMBER kilobytes of stack, whose contents change at every turn. */
FRAME static void alternate(void)
{
    outer_a();
    outer_b();
    STAY();
}

FRAME static void descend(long levels)
{
    if (levels > 1)
        descend(levels - 1);
    else
        while (has_time_left(seconds))
            leaf_a();
    STAY();
}

FRAME static void recurse(void)
{
    descend(number);
    STAY();
}

FRAME static void inner_handler(int signal_number)
{
    (void)signal_number;
    leaf_b();
    STAY();
}

FRAME static void outer_handler(int signal_number)
{
    (void)signal_number;
    leaf_a();
    raise(SIGUSR2);
    STAY();
}

/* On an alternate stack if NUMBER is 1. */
FRAME static void signals(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = outer_handler, .sa_flags = number ? SA_ONSTACK : 0},
              NULL);
    signal(SIGUSR2, inner_handler);
    raise(SIGUSR1);
    STAY();
}

FRAME static void coroutine_body(void)
{
    for (int i = 0; i < 10; i++)
        leaf_a();
    STAY();
}

FRAME static void coroutine(void)
{
    static char stack[1 << 16];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, coroutine_body, 0);
    swapcontext(&here, &there);
}

FRAME static void read_clock(void)
{
    struct timespec now;
    for (int i = 0; i < 5000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME static void borrow_stack(void)
{
    pid_t child = vfork(); /* NOLINT: it is what is being tested */
    if (child == 0) {
        usleep((useconds_t)(seconds * 1e6)); /* NOLINT */
        _exit(0);
    }
    exit(waitpid(child, NULL, 0) != child);
}

FRAME static void *run_thread(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (has_time_left(seconds))
        outer_b();
    return NULL;
}

/* A thread, a forked child and, after that child's exec, `recurse`. The main thread ends first. */
FRAME static void family(void)
{
    pid_t child = fork();
    if (child == 0) {
        while (has_time_left(seconds))
            outer_a();
        char longer[32];
        snprintf(longer, sizeof longer, "%f", 2 * seconds);
        execl(arguments[0], arguments[0], "recurse", longer, "3", NULL);
    }
    waitpid(child, NULL, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, "worker;\033[2J");
    pthread_exit(NULL);
}

/* Takes a tenth of a CPU, in bursts that are shorter than a sampling period. */
FRAME static void bursts(void)
{
    for (int i = 0; i < 4; i++)
        leaf_a();
    usleep(2000);
}

/* The two libraries named after NUMBER take turns at one address. */
FRAME static void plugins(void)
{
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(arguments[4 + i], RTLD_NOW);
        void (*run)(void (*)(void)) = dlsym(library, i ? "plugin_b" : "plugin_a");
        for (long turn = 0; turn < number; turn++)
            run(i ? leaf_b : leaf_a);
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"alternate", alternate}, {"recurse", recurse},  {"signals", signals},
        {"coroutine", coroutine}, {"clock", read_clock}, {"vfork", borrow_stack},
        {"family", family},       {"bursts", bursts},    {"plugins", plugins},
    };
    arguments = argv;
    seconds = strtod(argv[2], NULL);
    number = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        while (strcmp(argv[1], modes[i].name) == 0 && has_time_left(seconds))
            modes[i].run();
    return 0;
}
