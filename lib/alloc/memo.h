/*
 * Stacks that the recorder has unwound, so that a thread that is there again need not wait.
 *
 * A walk of native code depends only on where it starts, on the code, and on the words that it
 * reads. The recorder lists their addresses in order, and we note their values. If all hold again,
 * another walk would read the same and give the same stack. Each address follows from the values
 * before it, so a comparison that stops at the first difference reads only what a walk would.
 */
#pragma once

#include "alloc/channel.h"

enum {
    MEMO_SETS = 64,
    MEMO_WAYS = 8,
};

struct memos {
    _Atomic uint32_t unloading;  /* how many threads are in dlclose() */
    _Atomic uint32_t generation; /* changes when one has left it */
    struct memo_set {
        atomic_flag is_busy; /* no thread waits for it */
        uint8_t next;
        struct memo_key {
            uint64_t sp, caller, stack, made_at;
            uint32_t generation, count;
        } keys[MEMO_WAYS];
    } sets[MEMO_SETS];
    struct witness {
        const uint64_t *address;
        uint64_t value;
    } witnesses[MEMO_WAYS][MEMO_SETS][MAX_WITNESSES];
};

/* A thread at a sample. */
struct occasion {
    struct position position;
    uint64_t caller; /* the return address into the program */
    uint64_t time;
};

static inline uint64_t hash_pair(uint64_t one, uint64_t other)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return (one * odd ^ other) * odd >> 40;
}

static inline uint64_t occasion_hash(const struct occasion *occasion)
{
    return hash_pair(occasion->position.sp, occasion->caller);
}

/* The number of its stack, or 0. Numbers below `first_stack` are of no more use. */
uint64_t usp_memos_recall(struct memos *memos, const struct occasion *occasion,
                          uint64_t first_stack);

/* The thread must still be where it asked. */
void usp_memos_add(struct memos *memos, const struct occasion *occasion,
                   const struct question *answered);
