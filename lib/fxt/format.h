/*
 * The numbers of the Fuchsia trace format. A file is a run of records, each a whole number of
 * 64-bit words, and each opening with a word that has its type in bits 0-3 and its size in 4-15.
 * Bit ranges are inclusive, as the specification writes them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <unspool/fxt.h>

#define FXT_MAGIC UINT64_C(0x0016547846040010)
#define FXT_DEFAULT_TICK_RATE UINT64_C(1000000000)

enum {
    FXT_WORD = 8,
    FXT_MAX_WORDS = 4095,
    FXT_STRING_SLOTS = 0x8000, /* slot 0 is the empty string */
    FXT_INLINE_STRING = 0x8000,
    FXT_THREAD_SLOTS = 256, /* slot 0 means that the ids are inline */
    FXT_MAX_PROVIDER_NAME = 255,
};

enum fxt_record_type {
    FXT_METADATA = 0,
    FXT_INITIALIZATION = 1,
    FXT_STRING = 2,
    FXT_THREAD = 3,
    FXT_EVENT = 4,
    FXT_BLOB = 5,
    FXT_USERSPACE_OBJECT = 6,
    FXT_KERNEL_OBJECT = 7,
    FXT_SCHEDULING = 8,
    FXT_LOG = 9,
    FXT_LARGE = 15,
};

enum fxt_metadata_type {
    FXT_PROVIDER_INFO = 1,
    FXT_PROVIDER_SECTION = 2,
    FXT_PROVIDER_EVENT = 3,
};

enum fxt_scheduling_type {
    FXT_OLD_CONTEXT_SWITCH = 0,
    FXT_CONTEXT_SWITCH = 1,
    FXT_WAKEUP = 2,
};

static inline uint64_t fxt_bits(uint64_t word, int first, int last)
{
    return word >> first & UINT64_MAX >> (63 - (last - first));
}

static inline size_t fxt_words_for(size_t bytes)
{
    return bytes / FXT_WORD + (bytes % FXT_WORD != 0);
}

/* The size of the record that opens with this word. */
static inline size_t fxt_record_words(uint64_t header)
{
    return fxt_bits(header, 0, 3) == FXT_LARGE ? fxt_bits(header, 4, 35) : fxt_bits(header, 4, 15);
}

/* Whether an event has an id after its arguments. */
static inline bool fxt_event_has_id(usp_fxt_type type)
{
    return type == USP_FXT_COUNTER || type >= USP_FXT_ASYNC_BEGIN;
}
