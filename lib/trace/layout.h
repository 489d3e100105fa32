/*
 * The memory in which a program's threads leave events for a reader: its own writer thread, a dump
 * of its flight recorder, or a recorder in another process.
 *
 *     | header | chunk descriptors | shapes | the chunks' words ...                       |
 *
 * A thread owns one chunk at a time. It appends an event and then raises the chunk's `used`, so a
 * reader sees whole events only, and sees them at once, even if the program is then killed. A full
 * chunk is sealed, and the reader frees it.
 *
 *     free -> claimed -> filling -> filling + sealed -> free
 *
 * Chunks are taken in ring order. The ticket, which counts the steps round the ring, orders the
 * chunks of a thread. A ring may start as the first few chunks, and double whenever it is full, so
 * that neither side touches more memory than the events that wait at one time have needed.
 *
 * The events are not FXT, whose string table needs one writer who sees everything in file order.
 * What a call site always says (its category and name, and its arguments' names and types) is a
 * shape, which is stored once for the life of the pool. In words, with [] for optional parts:
 *
 *     event:   head, time, [id], [shape, if the head names none], values
 *     shape:   argument count and types (4 bits each), category, name, argument names
 *     string:  size in bytes, then the padded bytes
 *
 * A program and its recorder may be of different versions: any change here needs a new POOL_MAGIC,
 * but for a field in former padding that either side can do without.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "fxt/format.h"

#define POOL_MAGIC UINT64_C(0x32306c6f6f707375) /* "uspool02" */
#define POOL_MIN_SIZE (UINT64_C(256) << 10)
#define POOL_MAX_SIZE (UINT64_C(4) << 30)

enum {
    CHUNK_WORDS = 1024,
    THREAD_NAME_SIZE = 48,
    UNSHARED = 128, /* processors fetch cache lines in pairs */
};

enum loss_reason {
    LOSS_BUFFER_FULL,
    LOSS_TOO_MANY_THREADS,
    LOSS_NESTED_SIGNALS,
    LOSS_INVALID,
    LOSS_DAMAGED,
    LOSS_REASONS
};

/* Events that were dropped. The times are those of the first and the last. */
struct gap {
    _Atomic uint64_t events;
    _Atomic uint64_t ends; /* how many of them closed a span that was recorded */
    _Atomic uint64_t from, until;
};

/*
 * A pool's status is laid out as a robust futex. A recorder that adopts the pool replaces POOL_OPEN
 * with its thread's id, which the kernel erases if that thread dies.
 */
#define POOL_CLOSED 0u /* so that memory which has been given back reads as closed */
#define POOL_OPEN 0x3fffffffu
#define POOL_ABANDONED 0x80000000u /* by the program, because the recorder fell silent */

static inline bool status_is_open(const _Atomic uint32_t *status)
{
    return atomic_load_explicit(status, memory_order_relaxed) & POOL_OPEN;
}

/* Every version starts with the first two fields. What keeps changing is apart from `status`. */
struct pool_header { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    uint64_t magic;
    uint64_t secret;       /* shows a recorder that it invited this pool */
    uint64_t pid;          /* in the program's own namespace, like the chunks' thread ids */
    uint32_t uses_counter; /* times are usp_sys_counter(), and not usp_sys_now() */
    _Atomic uint32_t status;
    uint64_t epoch; /* usp_sys_epoch(), for a recorder; 0.1.0 leaves it 0 */

    alignas(UNSHARED) _Atomic uint64_t next_ticket;
    _Atomic uint64_t entries;      /* changes after a chunk has started filling */
    _Atomic uint64_t releases;     /* changes whenever a chunk can be taken again */
    _Atomic uint64_t heartbeat;    /* changes while a recorder lives */
    _Atomic uint64_t matched;      /* a bit for each of its patterns that has matched a probe */
    struct gap gaps[LOSS_REASONS]; /* of threads that have no chunk to note them in */
    _Atomic uint64_t ring;         /* how many chunks it has; 0, as in 0.1.0, is all of them */
};

/* A chunk's state is 0 while it is free, and otherwise its ticket above these bits. */
enum {
    CHUNK_CLAIMED = 1,
    CHUNK_FILLING = 2,
    CHUNK_SEALED = 4,
    CHUNK_PINNED = 8, /* a dump of the flight recorder has yet to read it */
    CHUNK_TICKET_SHIFT = 4,
};

struct chunk {
    alignas(UNSHARED) _Atomic uint64_t state;
    _Atomic uint32_t used;    /* words */
    _Atomic uint32_t namings; /* changes after each change of the name */
    uint64_t tid;
    uint64_t stream, sequence; /* the chunks that one writer fills in turn, and its place in them */
    _Atomic uint64_t sealed_at; /* a ticket */
    struct gap gap;             /* after its last event */
    _Atomic uint64_t thread_name[THREAD_NAME_SIZE / FXT_WORD];
};

/* An event's head: its usp_fxt_type in bits 0-7, size in words in 16-31, and shape in 32-63. */
enum {
    HEAD_IS_HIT = 1 << 8, /* an instant that comes from a probe, with the provider as category */

    SHAPE_INLINE = 0,
    SHAPE_NONE = 1,  /* no name and no arguments */
    SHAPE_FIRST = 2, /* from here on, an index into the shapes' words */
};

static inline uint64_t event_head(usp_fxt_type type, uint64_t words, uint64_t shape)
{
    return type | words << 16 | shape << 32;
}

static inline bool arg_is_text(usp_fxt_arg_type type)
{
    return type == USP_FXT_STRING || type == USP_FXT_BYTES;
}

/* Where the parts are. Each side works that out from the size, and so trusts nothing inside. */
struct pool_view {
    struct pool_header *header;
    struct chunk *chunks;
    uint64_t *shapes, *words;
    size_t size, chunk_count, shape_words;
};

static inline size_t ring_size(const struct pool_view *view)
{
    uint64_t ring = view->header->ring;
    return ring && ring < view->chunk_count ? ring : view->chunk_count;
}

static inline struct pool_view pool_view_of(void *memory, size_t size)
{
    struct pool_view view = {.header = memory, .size = size};
    view.shape_words = (size / 32 + (32 << 10)) / UNSHARED * (UNSHARED / FXT_WORD);
    view.chunk_count = (size - sizeof(struct pool_header) - view.shape_words * FXT_WORD) /
                       (sizeof(struct chunk) + CHUNK_WORDS * FXT_WORD);
    view.chunks = (struct chunk *)(view.header + 1);
    view.shapes = (uint64_t *)(view.chunks + view.chunk_count);
    view.words = view.shapes + view.shape_words;
    return view;
}
