/* What the library knows of this process, from its start or its fork. */
#pragma once

#include "alloc/blocks.h"
#include "alloc/memo.h"
#include "alloc/pacing.h"
#include "trace/layout.h"

#define EXPORTED __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))

/* The definition that the program would have called without us. */
#define FIND_NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum {
    STRATA = 64
};

/* The kernel zeroes it in a child, however that is forked, which so has none of our blocks. */
struct session {
    alignas(1 << 16) struct channel *channel; /* or NULL */
    alignas(64) struct budget events;
    alignas(64) struct budget waits;
    struct stratum {
        atomic_flag is_busy; /* no thread waits for it */
        struct windows windows;
    } strata[STRATA];
    alignas(64) struct memos memos;
    struct blocks blocks;
};

extern INTERNAL struct session usp_session;

/* How this program was asked to take part, and that entry of its environment. */
extern INTERNAL struct preload usp_preload;
extern INTERNAL const char *usp_preload_entry;

/* NULL unless a recorder is listening. */
static inline struct channel *session_channel(void)
{
    struct channel *channel = usp_session.channel;
    return channel && status_is_open(&channel->status) ? channel : NULL;
}

/* Whether this thread has added a seccomp filter, which might kill a child for joining. */
bool usp_session_is_sandboxed(void);

/* The parts of the library that must be made ready before the program runs. */
void usp_malloc_start(const char *program);
void usp_cpython_start(void);
void usp_exec_start(void);

/* A number that tends to differ between the functions that this thread may be interpreting; or 0.
 */
uint64_t usp_cpython_hint(void);
