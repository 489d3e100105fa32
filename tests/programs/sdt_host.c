/*
 * sdt_host MODE [ARGUMENT]: fires static probes, each only while its semaphore is raised.
 * Built with PLUGIN defined, it is a library that fires one as it is loaded.
 */
#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC 1
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spinning.h"

#define SEMAPHORE(name)                      \
    __attribute__((section(".probes"), used, \
                   visibility("hidden"))) volatile unsigned short host_##name##_semaphore

#define FIRE(name, ...)                             \
    do {                                            \
        if (host_##name##_semaphore)                \
            STAP_PROBEV(host, name, ##__VA_ARGS__); \
    } while (0)

#ifdef PLUGIN

SEMAPHORE(loaded);

__attribute__((constructor)) static void announce(void)
{
    FIRE(loaded);
}

#else

SEMAPHORE(numbers);
SEMAPHORE(places);
SEMAPHORE(text);
SEMAPHORE(object);
SEMAPHORE(tick);
SEMAPHORE(job__start);
SEMAPHORE(job__done);

struct {
    int first, second;
} totals = {5, -6};
long table[4] = {10, 11, 12, 13};

/* Further from any page in use than the kernel maps ahead. */
static const struct {
    char before[1 << 20], text[16], after[1 << 20];
} untouched = {{1}, "never read"};

FRAME static void fire_numbers(int8_t a, uint8_t b, int16_t c, int32_t d, int64_t e, uint64_t f)
{
    FIRE(numbers, a, b, c, d, e, f);
}

FRAME static void fire_places(const long *row, long column)
{
    FIRE(places, -7, totals.second, row[1], row[column]);
}

FRAME static void fire_text(const char *text)
{
    FIRE(text, text);
}

FRAME static void fire_object(const void *object)
{
    FIRE(object, object);
}

FRAME static void arguments(void)
{
    static char lengthy[10000];
    memset(lengthy, 'x', sizeof lengthy - 1);
    fire_numbers(INT8_MIN, UINT8_MAX, INT16_MIN, INT32_MIN, INT64_MIN, 42);
    fire_places(table, 3);
    const char *texts[] = {"caf\xc3\xa9", "", NULL, untouched.text, lengthy + 9000, lengthy};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        fire_text(texts[i]);
    fire_object("\x01\x02");
    fire_object("ab");
}

FRAME static void run_job(long number)
{
    FIRE(job__start, number);
    FIRE(job__done, number);
}

FRAME static void run_jobs(long count)
{
    for (long i = 0; i < count; i++)
        run_job(i);
    STAY();
}

/* Answers each line with the semaphore, after a job. */
static void serve(void)
{
    for (; getchar() != EOF; fflush(stdout)) {
        run_job(0);
        printf("%d\n", host_job__start_semaphore);
    }
}

static void *tick(void *count)
{
    for (long i = 0; i < (long)count; i++)
        FIRE(tick, i);
    return NULL;
}

static void *tick_when_told(void *barrier)
{
    pthread_barrier_wait(barrier);
    return tick((void *)25);
}

/* After a line, 25 hits each from the main thread, one that was there before, and two new ones. */
static void tick_on_threads(void)
{
    pthread_t threads[3];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&threads[0], NULL, tick_when_told, &barrier);
    puts("ready");
    fflush(stdout);
    getchar();
    for (int i = 1; i < 3; i++)
        pthread_create(&threads[i], NULL, tick, (void *)25);
    tick_when_told(&barrier);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *tick_soon(void *count)
{
    usleep(500000);
    return tick(count);
}

/* The hits come while a child, which has had time to be attached, shares this process's memory. */
static void tick_beside_vfork(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, tick_soon, (void *)100);
    if (vfork() == 0) { // NOLINT
        sleep(1);       // NOLINT
        _exit(0);
    }
    pthread_join(thread, NULL);
}

static void *exec_server(void *program)
{
    execl(program, program, "serve", NULL);
    return NULL;
}

static void *serve_alone(void *unused)
{
    serve();
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "arguments") == 0) {
        arguments();
    } else if (strcmp(mode, "jobs") == 0) {
        run_jobs(strtol(argv[2], NULL, 10));
    } else if (strcmp(mode, "plugin") == 0) {
        for (int i = 0; i < 3; i++)
            dlclose(dlopen(argv[2], RTLD_NOW));
    } else if (strcmp(mode, "child") == 0 && fork() == 0) {
        usleep(300000);
        run_jobs(5);
    } else if (strcmp(mode, "threads") == 0) {
        tick_on_threads();
    } else if (strcmp(mode, "vfork") == 0) {
        tick_beside_vfork();
    } else if (strcmp(mode, "outlive") == 0) {
        pthread_create(&(pthread_t){0}, NULL, tick_soon, (void *)100);
        usleep(100000);
        pthread_exit(NULL);
    } else if (strcmp(mode, "serve") == 0) {
        serve();
    } else if (strcmp(mode, "thread-execs") == 0 || strcmp(mode, "thread-serves") == 0) {
        void *(*job)(void *) = strcmp(mode, "thread-execs") == 0 ? exec_server : serve_alone;
        pthread_create(&(pthread_t){0}, NULL, job, argv[0]);
        pthread_exit(NULL);
    }
    wait(NULL);
    return 0;
}

#endif
