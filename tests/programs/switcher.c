/*
 * Goes on and off the CPU in known ways.
 *
 *     switcher naps N       N times, computes in a span "busy" and sleeps in a span "nap"
 *     switcher rivals MS    two threads compute on one CPU, and emit nothing
 *     switcher rally N      two threads wake each other N times
 *     switcher jam N        the same while $RECORDER is stopped, and then naps
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <unspool/trace.h>

enum {
    TIME_LIMIT = 60,
    STRETCH_MS = 20,
};

static long amount;

static long milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void compute(long duration)
{
    for (long end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + duration;
         milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

static void naps(long count)
{
    while (count-- > 0) {
        usp_span busy = USP_BEGIN("busy");
        compute(STRETCH_MS);
        USP_END(busy);
        USP_SPAN("nap");
        usleep(STRETCH_MS * 1000);
    }
}

static void *rival(void *unused __attribute__((unused)))
{
    compute(amount);
    return NULL;
}

static sem_t served, returned;

static void *opponent(void *unused __attribute__((unused)))
{
    while (sem_wait(&served) == 0)
        sem_post(&returned);
    return NULL;
}

static void rally(void)
{
    pthread_t other;
    sem_init(&served, 0, 0);
    sem_init(&returned, 0, 0);
    pthread_create(&other, NULL, opponent, NULL);
    for (long i = 0; i < amount; i++) {
        sem_post(&served);
        sem_wait(&returned);
    }
}

int main(int argc, char **argv)
{
    alarm(TIME_LIMIT);
    if (argc != 3)
        return EXIT_FAILURE;
    amount = strtol(argv[2], NULL, 10);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (strcmp(argv[1], "naps") != 0)
        sched_setaffinity(0, sizeof one, &one);

    pthread_t other;
    if (strcmp(argv[1], "naps") == 0) {
        naps(amount);
    } else if (strcmp(argv[1], "rivals") == 0) {
        pthread_create(&other, NULL, rival, NULL);
        compute(amount);
        pthread_join(other, NULL);
    } else if (strcmp(argv[1], "rally") == 0) {
        rally();
    } else {
        pid_t recorder = (pid_t)strtol(getenv("RECORDER") ?: "", NULL, 10);
        if (recorder <= 0)
            return EXIT_FAILURE;
        kill(recorder, SIGSTOP);
        rally();
        kill(recorder, SIGCONT);
        naps(15);
    }
    return 0;
}
