/*
 * busy_jit THREADS SECONDS SHARE
 *
 * A server whose JIT never rests. Each thread waits, compiles a function with a new name in place
 * of its last, and runs it at a new depth. Together they use SHARE percent of one core. Every
 * hundred functions, a thread hands its work to a new one.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jit_kit.h"
#include "spinning.h"

enum {
    CODE_SIZE = 64,
    FUNCTIONS_FOR_EACH_THREAD = 100,
    BURST_MICROSECONDS = 2000,
};

static pthread_mutex_t compiler = PTHREAD_MUTEX_INITIALIZER;
static unsigned long compiled;
static useconds_t rest;
static __thread double work_done;

FRAME static void work(void)
{
    work_done += BURST_MICROSECONDS / 1e6;
    while (has_time_left(work_done))
        SPIN();
}

FRAME static void descend(void (*function)(void), unsigned depth)
{
    depth ? descend(function, depth - 1) : function();
    STAY();
}

static void start_worker(void *code);

static void *serve(void *code)
{
    struct jit_function function;
    char name[32];
    for (int i = 0; i < FUNCTIONS_FOR_EACH_THREAD; i++) {
        usleep(random() % (2 * rest));
        pthread_mutex_lock(&compiler);
        if (i > 0)
            jit_untell_debugger(&function);
        snprintf(name, sizeof name, "method_%lu", ++compiled);
        jit_begin(&function, name, code, 8 + 16 * (compiled % 8));
        jit_emit_call(&function, work);
        jit_end(&function);
        jit_tell_debugger(&function, compiled % 2);
        pthread_mutex_unlock(&compiler);
        descend((void (*)(void))code, random() % 50);
    }
    usleep(rest);
    pthread_mutex_lock(&compiler);
    jit_untell_debugger(&function);
    pthread_mutex_unlock(&compiler);
    start_worker(code);
    return NULL;
}

static void start_worker(void *code)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, code) != 0)
        abort();
    pthread_detach(thread);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    long threads = strtol(argv[1], NULL, 10);
    rest = threads * BURST_MICROSECONDS * 100 / strtol(argv[3], NULL, 10);
    uint8_t *code = mmap(NULL, threads * CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < threads; i++)
        start_worker(code + i * CODE_SIZE);
    sleep(strtol(argv[2], NULL, 10));
    pthread_mutex_lock(&compiler);
    printf("%lu\n", compiled);
    return EXIT_SUCCESS;
}
