/*
 * Wakes an io_uring polling thread, which should then sleep after 50 ms. Prints the CPU seconds
 * that it used during half a second, or "none" if there can be no such ring.
 */
#include <linux/io_uring.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 50};
    long ring = syscall(SYS_io_uring_setup, 4, &parameters);
    if (ring < 0)
        return puts("none") < 0;
    syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.5)
        for (volatile int turn = 0; turn < 100000; turn++)
            ;
    printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID));
    return 0;
}
