/*
 * A process that has handed us its channel. All that is read there is untrusted.
 *
 * A futex cannot be polled, so each guest has a thread that waits for its bell. That thread also
 * unwinds, in the sampling thread's stead, since waking that too would lengthen the program's wait.
 */
#pragma once

#include "capture/malloc/walker.h"

/* What all guests share. Whoever uses it, a guest or the sink must hold the lock. */
struct host {
    GMutex lock, turnstile;
    struct sink *sink;
    uint64_t secret;
    uint64_t last_block;
    char *omitted[OMISSION_COUNT]; /* the first program that each reason has applied to */
    unsigned threads;
    GCond thread_has_ended;
    struct walker walker;
};

/* Through the turnstile, so that one who keeps coming back cannot shut the others out. */
static inline void host_lock(struct host *host)
{
    g_mutex_lock(&host->turnstile);
    g_mutex_lock(&host->lock);
    g_mutex_unlock(&host->turnstile);
}

struct guest;

/* Returns NULL and sets errno if it fails, with EINVAL if that is no channel of ours. */
struct guest *guest_new(struct host *host, pid_t pid, int fd);

/* Gives the sink what has come. */
void guest_drain(struct guest *guest);

/* False if the program has a malloc() of its own. */
bool guest_samples_malloc(const struct guest *guest);

/*
 * Whether the process is done with the channel, by exit or exec. That is said only the second time
 * that it is seen, when the engine has had its turn to hear of it.
 */
bool guest_has_left(struct guest *guest);

/* After an exec. What a process has not freed by its exit, though, has leaked. */
void guest_release_all(struct guest *guest);

/* Tells the sink of the end of its threads, which an engine may have been too late to see. */
void guest_end_threads(struct guest *guest);

/* Drains it and lets the program run on unsampled. Its thread frees it once the lock is free. */
void guest_dismiss(struct guest *guest);
