/* Threads and their names. The rules of sys.h hold, but the worker is not for signal handlers. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * glibc allocates a dlopen()ed library's thread-local data on first use, which a signal handler
 * must not cause, unless the library asks for the initial-exec model. musl allocates in advance,
 * and refuses that model.
 */
#ifdef __GLIBC__
#define USP_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define USP_THREAD_LOCAL __thread
#endif

/* Store a terminated name, which may be empty. `size` is at least 16. */
void usp_sys_thread_name(char *name, size_t size);
void usp_sys_process_name(char *name, size_t size);

/* False if that cannot be found out. */
bool usp_sys_is_only_thread(void);

/* Runs the key's destructor when this thread exits, before its thread-local data is freed. */
bool usp_sys_at_thread_exit(pthread_key_t key, void (*destructor)(void *));

/* A thread of the library's own, named "unspool", with every signal blocked. */
struct usp_worker {
    pthread_t thread;
    void (*run)(struct usp_worker *worker);
    _Atomic uint32_t stopping;
};

int usp_worker_start(struct usp_worker *worker, void (*run)(struct usp_worker *worker));

/* Asks the worker to stop, and waits until it has. The worker may call this on itself. */
void usp_worker_stop(struct usp_worker *worker);

/* For the worker: sleeps, and returns false as soon as it has been asked to stop. */
bool usp_worker_sleep(struct usp_worker *worker, uint64_t nanoseconds);

/* For the worker: whether every other thread has exited, so that it alone keeps the process. */
bool usp_worker_is_alone(void);

/* The parts of starting and stopping that differ between systems. */
void usp_worker_take_name(const char *name);
void usp_worker_wake(struct usp_worker *worker);
