/* bpf_cases MODE SECONDS: stacks and schedules that take the bpf engine's less common paths. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "spinning.h"

static double seconds;
static int pipes[2][2];

FRAME static void leaf(void)
{
    while (has_time_left(seconds))
        SPIN();
}

FRAME static void large_frame(void)
{
    char padding[300 << 10];
    __asm__ volatile("" ::"r"(padding) : "memory");
    leaf();
    STAY();
}

/* Its stack is in the middle of a far larger mapping, so nothing shows where it ends. */
static void coroutine(void)
{
    static char heap[64 << 20];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = heap, .ss_size = 1 << 20};
    there.uc_link = &here;
    makecontext(&there, large_frame, 0);
    swapcontext(&here, &there);
}

FRAME static void brief_leaf(void)
{
    for (int i = 0; i < 40; i++)
        SPIN();
}

FRAME static void descend(int levels, size_t frame_size)
{
    char padding[frame_size];
    __asm__ volatile("" ::"r"(padding) : "memory");
    levels > 1 ? descend(levels - 1, frame_size) : brief_leaf();
    STAY();
}

/* The same pages of the stack are by turns absent, within one large frame, and full of frames. */
FRAME static void holes(void)
{
    enum {
        PAGE = 4096,
        SIZE = 30 * PAGE
    };
    uintptr_t unused_top = (uintptr_t)__builtin_frame_address(0) / PAGE * PAGE - PAGE;
    while (has_time_left(seconds)) {
        madvise((void *)(unused_top - SIZE), SIZE, MADV_DONTNEED);
        descend(1, SIZE);
        descend(SIZE / 1024, 1024);
    }
}

FRAME static void *answer(void *unused)
{
    for (char byte; read(pipes[0][0], &byte, 1) == 1 && write(pipes[1][1], &byte, 1) == 1;)
        continue;
    return unused;
}

FRAME static void rest(void)
{
    usleep(300000);
    STAY();
}

/* Switches far more often than the rate of sampling, and then not at all. */
FRAME static void rally(void)
{
    pthread_t partner;
    char byte = 0;
    if (pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0 || pthread_create(&partner, NULL, answer, NULL))
        exit(1);
    while (has_time_left(seconds) && write(pipes[0][1], &byte, 1) == 1 &&
           read(pipes[1][0], &byte, 1) == 1)
        continue;
    rest();
    STAY();
}

int main(int argc, char **argv)
{
    seconds = argc > 2 ? strtod(argv[2], NULL) : 0;
    if (strcmp(argv[1], "holes") == 0)
        holes();
    else
        (strcmp(argv[1], "rally") == 0 ? rally : coroutine)();
    return 0;
}
