/*
 * A pool as the program holds it. Everything here is lock-free and safe in a signal handler.
 *
 * Threads write to a pool without announcing it, so nobody can know when the last has finished.
 * Retiring a pool therefore only swaps its pages for blank ones, which gives the memory back and
 * lets a late write do no harm. The addresses go when the last thread lets go of them.
 */
#pragma once

#include "sys/sys.h"
#include "trace/layout.h"

/* A program can trace itself and be recorded at once. Each event then goes to both pools. */
enum session {
    SESSION_OWN,
    SESSION_RECORDER,
    SESSIONS
};

/* The bits of usp_trace_gate. A recorder writes the third byte from outside. */
enum {
    GATE_OWN = 1,
    GATE_RECORDER = 1 << 8,
    GATE_INHERITED = 1 << 16, /* a recorder was observing the parent */
    GATE_INVITED = 2 << 16,   /* a recorder has found this process, and is watching its anchor */
    GATE_ASKED = GATE_INHERITED | GATE_INVITED,
};

struct pool {
    struct pool_view view;
    uint32_t serial; /* tells it from this process's other pools, and is never 0 */
    enum session session;
    bool uses_counter;
    bool overwrites; /* as a flight recorder does */
    int fd;          /* kept open for a recorder to find, or negative */
    struct usp_file_id file;

    alignas(UNSHARED) _Atomic uint32_t references;
    _Atomic uint32_t writers;
    _Atomic uint64_t shape_words_used;
    _Atomic uint64_t exhausted_at; /* header->releases, when the ring last had nothing to give */
    _Atomic uint64_t last_heartbeat, last_listened, silence;
};

static inline bool pool_is_open(const struct pool *pool)
{
    return status_is_open(&pool->view.header->status);
}

/* The size for the next pool. */
extern _Atomic size_t usp_pool_size;

/* Maps `fd`, or new memory if it is negative. The caller has the only reference. */
int usp_pool_new(struct pool **created, enum session session, size_t size, int fd);

/* Makes it its session's pool, if that has none. The session takes a reference of its own. */
bool usp_pool_publish(struct pool *pool);

/* The session's pool with a new reference, or NULL. */
struct pool *usp_pool_get(enum session session);
void usp_pool_put(struct pool *pool);

/* The session's pool, good only for comparing. */
const struct pool *usp_pool_peek(enum session session);

/* Ends the pool's session, if that has not happened yet. The caller keeps its reference. */
void usp_pool_retire(struct pool *pool);

/* In the child of a fork, ends both sessions. With `unmap`, it voids every reference too. */
void usp_pools_forget(bool unmap);
