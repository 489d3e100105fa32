/* Waits in each way, and prints the seconds that each took off the CPU. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MILLISECONDS = 250
};

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double seconds_off_cpu(void)
{
    return seconds_on(CLOCK_MONOTONIC) - seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

static double start;

static void took(const char *kind)
{
    printf("%s %f\n", kind, seconds_off_cpu() - start);
    start = seconds_off_cpu();
}

/* It holds whatever is open until it ends. */
static void start_child(void)
{
    if (fork() == 0)
        _exit(usleep(MILLISECONDS * 1000));
    start = seconds_off_cpu();
}

static void read_until_child_ends(const int ends[2], const char *kind)
{
    char byte;
    start_child();
    close(ends[1]);
    read(ends[0], &byte, 1); // pipe network
    took(kind);
    wait(NULL);
}

static void wait_in_each_way(void)
{
    usleep(MILLISECONDS * 1000); // sleep
    took("sleep");

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    double end = seconds_on(CLOCK_REALTIME) + MILLISECONDS / 1e3;
    struct timespec deadline = {(time_t)end, (long)((end - (double)(time_t)end) * 1e9)};
    pthread_mutex_timedlock(&mutex, &deadline); // lock
    took("lock");

    start_child();
    wait(NULL); // child
    took("child");

    int ends[2];
    pipe(ends);
    read_until_child_ends(ends, "pipe");
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    read_until_child_ends(ends, "network");

    pipe(ends);
    struct pollfd two[] = {{ends[0], POLLIN}};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    poll((struct pollfd[]){two[0], {ends[0], POLLIN}}, 2, MILLISECONDS); // poll
    took("poll");
}

static void wait_for_disk(void)
{
    static char block[4 << 20];
    int fd = open("written", O_WRONLY | O_CREAT | O_DSYNC, 0600);
    for (double end = seconds_on(CLOCK_MONOTONIC) + 1; seconds_on(CLOCK_MONOTONIC) < end;)
        pwrite(fd, block, sizeof block, 0); // file
    took("file");
}

static void *spin(void *unused)
{
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.3)
        for (volatile int i = 0; i < 100000; i++) {
        } // cpu
    return unused;
}

static void share_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int i = 0; i < 2; i++)
        pthread_create(&(pthread_t){0}, NULL, spin, NULL);
    spin(NULL);
    took("cpu");
}

int main(int count, char **arguments)
{
    start = seconds_off_cpu();
    if (count == 1)
        wait_in_each_way();
    else if (strcmp(arguments[1], "file") == 0)
        wait_for_disk();
    else
        share_one_cpu();
    return 0;
}
