/*
 * multitude KIND COUNT SECONDS: many threads or processes. It says "ready" once they exist, and at
 * the end prints the CPU time of them all.
 *
 *   idle       COUNT threads that never wake
 *   beside     the same, while the main thread works for a tenth of the time
 *   late       the same, but the last one works through the middle third, prints the CPU time
 *              and the time that this took, and waits elsewhere
 *   parent     the same, but at a line of input the last one starts a thread, and that a program
 *   busy       COUNT threads that never rest
 *   forks      COUNT children that never wake
 *   brief      COUNT programs one after another, each of which works for SECONDS
 *   light      one thread that works for COUNT percent of the time
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spinning.h"

static char **words;
static double seconds, began_at;
static pthread_barrier_t start;

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double elapsed(void)
{
    return read_clock(CLOCK_MONOTONIC) - began_at;
}

FRAME static void sleep_until(double time)
{
    time += began_at;
    struct timespec end = {(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

FRAME static void work_until(double time)
{
    while (elapsed() < time)
        SPIN();
}

FRAME static void work_for(double cpu_seconds)
{
    for (double end = read_clock(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds; has_time_left(end);)
        SPIN();
}

FRAME static void *rest(void *unused)
{
    pause();
    return unused;
}

FRAME static void *never_rest(void *unused)
{
    pthread_barrier_wait(&start);
    work_until(seconds);
    return unused;
}

FRAME static void *wake_late(void *unused)
{
    pthread_barrier_wait(&start);
    sleep_until(seconds / 3);
    double woke_at = elapsed();
    work_until(seconds * 2 / 3);
    printf("%f %f\n", read_clock(CLOCK_THREAD_CPUTIME_ID), elapsed() - woke_at);
    rest(NULL);
    return unused;
}

static void run_program(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(execl(words[0], words[0], "once", "0", words[3], NULL));
    waitpid(child, NULL, 0);
}

FRAME static void *new_thread(void *unused)
{
    work_for(seconds);
    run_program();
    return unused;
}

static void *become_parent(void *unused)
{
    pthread_t thread;
    if (getchar() != EOF && pthread_create(&thread, NULL, new_thread, NULL) == 0)
        pthread_join(thread, NULL);
    return unused;
}

static pthread_t start_threads(long count, void *(*run)(void *))
{
    pthread_t thread = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    while (count-- > 0)
        if (pthread_create(&thread, &attributes, run, NULL) != 0)
            abort();
    return thread;
}

static void start_children(long count)
{
    for (pid_t parent = getpid(); count-- > 0;) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent)
            rest(NULL);
        _exit(0);
    }
}

static void work_lightly(double share)
{
    for (int turn = 1; elapsed() < seconds; turn++) {
        work_for(share / 10);
        sleep_until(turn / 10.0);
    }
}

static bool is(const char *kind)
{
    return strcmp(words[1], kind) == 0;
}

static double cpu_seconds(int who)
{
    struct rusage used;
    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    words = argv;
    long count = strtol(argv[2], NULL, 10);
    seconds = strtod(argv[3], NULL);
    if (is("once")) {
        work_for(seconds);
        return 0;
    }
    alarm((unsigned)seconds + 300);
    pthread_barrier_init(&start, NULL, is("busy") ? count + 1 : is("late") ? 2 : 1);
    if (is("forks"))
        start_children(count);
    else if (!is("brief") && !is("light"))
        start_threads(count, is("busy") ? never_rest : rest);
    pthread_t last =
        start_threads(is("late") || is("parent"), is("late") ? wake_late : become_parent);
    puts("ready");
    fflush(stdout);
    began_at = read_clock(CLOCK_MONOTONIC);
    pthread_barrier_wait(&start);

    if (is("parent"))
        pthread_join(last, NULL);
    else if (is("brief"))
        while (count-- > 0)
            run_program();
    else if (is("beside") || is("light"))
        work_lightly(is("light") ? (double)count / 100 : 0.1);
    else
        sleep_until(seconds);
    printf("%f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
    return 0;
}
