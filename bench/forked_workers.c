/*
 * A pre-forking server, to run as the command of `unspool record`. Each worker emits one span, or
 * none, and stays. It prints the medians of a first span's and a fork's nanoseconds of CPU and of a
 * worker's kilobytes of shared memory; and, for each worker, the kilobytes that the recorder has
 * gained and its nanoseconds of CPU in an idle second.
 *
 *     forked-workers COUNT span|none
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include <unspool/trace.h>

enum {
    MAX_WORKERS = 4096
};

static double nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static double status_of(pid_t pid, const char *key)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0) {
            fclose(status);
            return atof(line + strlen(key));
        }
    exit(EXIT_FAILURE);
}

/* The command's parent is the recorder, or else its supervisor, which has one thread. */
static pid_t find_recorder(void)
{
    pid_t parent = getppid();
    return status_of(parent, "Threads:") > 1 ? parent : (pid_t)status_of(parent, "PPid:");
}

static _Noreturn void work(bool emits, int results)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    double before = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if (emits) {
        USP_SPAN("request");
    }
    double taken = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - before;
    if (write(results, &taken, sizeof taken) == sizeof taken)
        pause();
    _exit(EXIT_FAILURE);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

int main(int argc, char **argv)
{
    static double spans[MAX_WORKERS], forks[MAX_WORKERS], shared[MAX_WORKERS];
    int count = argc == 3 ? atoi(argv[1]) : 0, results[2];
    pid_t recorder = find_recorder();
    clockid_t recorder_clock;
    if (count < 1 || count > MAX_WORKERS || pipe(results) != 0 ||
        clock_getcpuclockid(recorder, &recorder_clock) != 0)
        return EXIT_FAILURE;
    sleep(1); /* for the recorder to settle */
    double resident = status_of(recorder, "VmRSS:");
    for (int i = 0; i < count; i++) {
        double before = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        pid_t worker = fork();
        if (worker == 0)
            work(strcmp(argv[2], "span") == 0, results[1]);
        forks[i] = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - before;
        if (worker < 0 || read(results[0], &spans[i], sizeof spans[i]) != sizeof spans[i])
            return EXIT_FAILURE;
        shared[i] = status_of(worker, "RssShmem:");
    }
    sleep(1);
    double before = nanoseconds(recorder_clock);
    sleep(1);
    printf("%.0f %.0f %.0f %.1f %.0f\n", median(spans, count), median(forks, count),
           median(shared, count), (status_of(recorder, "VmRSS:") - resident) / count,
           (nanoseconds(recorder_clock) - before) / count);
    return 0;
}
