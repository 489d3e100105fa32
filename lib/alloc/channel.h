/*
 * The memory that a process shares with the recorder of its allocations. It makes it as it starts
 * or is forked, and hands it over as it would a trace pool (trace/handshake.h).
 *
 * A thread that wants its stack known fills in a question, rings the bell and waits. The recorder
 * unwinds it where it stands, and answers with a number for the stack. Only a thread that has
 * waited for the answer uses it, so no stack comes from another moment. Allocations, with those
 * numbers, and releases go into a ring, which the recorder reads at its leisure.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "alloc/preload.h"

#define CHANNEL_MAGIC UINT64_C(0x31636f6c6c617375)

enum {
    CHANNEL_QUESTIONS = 64,
    CHANNEL_EVENTS = 8192,
    MAX_WITNESSES = 126,
    MAX_BLOCKS = 1 << 19,
    OMITTED_NAME_SIZE = 60,
};

/* The function that the program called. */
enum entry {
    ENTRY_MALLOC,
    ENTRY_CALLOC,
    ENTRY_REALLOC,
    ENTRY_POSIX_MEMALIGN,
    ENTRY_ALIGNED_ALLOC,
    ENTRY_MEMALIGN,
    ENTRY_VALLOC,
    ENTRY_PVALLOC,
    ENTRY_OBJECT_MALLOC,
    ENTRY_OBJECT_CALLOC,
    ENTRY_OBJECT_REALLOC,
    ENTRY_COUNT,
    ENTRY_FREE = ENTRY_COUNT,
};

enum question_state {
    QUESTION_FREE,
    QUESTION_CLAIMED, /* by a thread, which fills it in */
    QUESTION_ASKED,
    QUESTION_TAKEN, /* by the recorder */
    QUESTION_ANSWERED,
    QUESTION_ABANDONED, /* after it was taken, so the recorder frees it */
};

/* A frame that has saved all other registers on the stack. */
struct position {
    uint64_t pc, sp, fp;
};

/* A stack is the same again if the words at these addresses are. See memo.h. */
struct witnesses {
    uint64_t count; /* 0 if there are no such words */
    uint64_t addresses[MAX_WITNESSES];
};

struct question {
    alignas(64) _Atomic uint32_t state;
    uint32_t tid; /* 0 if the thread only waits for the ring to be read */
    uint32_t entry;
    struct position position;

    uint64_t stack;
    uint64_t nanoseconds; /* that the walk took */
    struct witnesses witnesses;
};

struct channel_event {
    uint64_t time, bytes, size;
    uint64_t stack; /* or 0 if the recorder gave no answer */
    uint32_t block; /* from 1 to MAX_BLOCKS, and used again after its release; or 0 */
    uint32_t tid, entry;
};

struct channel { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    uint64_t magic, secret;
    uint64_t pid;            /* in the program's own namespace, like the thread ids */
    _Atomic uint32_t status; /* as a pool's (trace/layout.h) */

    alignas(64) _Atomic uint32_t bell;
    _Atomic uint32_t is_late; /* a thread gave up, and none waits until the recorder clears this */
    _Atomic uint64_t asked;   /* a bit for each question that is new */
    _Atomic uint64_t first_stack; /* the recorder will soon forget those with lower numbers */

    alignas(64) _Atomic uint64_t head, tail;
    _Atomic uint32_t lost; /* samples that the ring had no room for */

    /* The first program that each reason has applied to. */
    struct {
        _Atomic uint32_t is_set;
        char name[OMITTED_NAME_SIZE];
    } omissions[OMISSION_COUNT];

    struct question questions[CHANNEL_QUESTIONS];
    struct {
        _Atomic uint64_t end; /* its place in the ring's history, plus 1, once it is whole */
        struct channel_event event;
    } ring[CHANNEL_EVENTS];
};
