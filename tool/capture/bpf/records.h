/* What the BPF programs and the recorder have in common. Both compilers read this file. */
#pragma once

#include "arch/machine.h"

enum {
    COPY_KERNEL_FRAMES = 127, /* the most that the kernel gives, by default */
    MAX_WANTED = 32,
    MAX_RECORD = 64 << 10,
    FIRST_RECIPE = 0, /* in place of a pid */
};

enum record_kind {
    RECORD_PIECE,
    RECORD_HEAP,   /* a piece too: its header is followed by any number of struct heap_part */
    RECORD_TICK,   /* the thread has used another period of CPU time */
    RECORD_SWITCH, /* it is leaving its CPU */
    RECORD_HIT,    /* it has reached a probe */
};

/* Starts every record. The records of one copy differ only in their kind. */
struct record_header {
    uint64_t time;
    uint32_t tid;
    uint32_t kind;
};

struct piece_record {
    struct record_header header;
    uint64_t address, size;
    uint8_t bytes[];
};

/* What one step of a recipe has copied. */
struct heap_part {
    uint64_t address;
    uint32_t size;
    uint16_t mark, offset; /* the step's, and that of these bytes in its structure */
    uint8_t bytes[];
};

static inline uint64_t heap_part_size(uint64_t bytes)
{
    return sizeof(struct heap_part) + ((bytes + 7) & ~UINT64_C(7));
}

enum copy_flags {
    COPY_HAS_REGISTERS = 1 << 0,
    COPY_IS_32_BIT = 1 << 1,
    COPY_IN_KERNEL = 1 << 2,
    COPY_MET_REACH = 1 << 3, /* the stack's top was unknown, and there may have been more */
    COPY_OVERFLOWED = 1 << 4,
    COPY_HAS_HEAP = 1 << 5,     /* a recipe was followed to its end, even if it led nowhere */
    COPY_HEAP_WAS_CUT = 1 << 6, /* it led to more than may be copied */
};

/* Its pieces follow it in the ring, among those of other CPUs, and are complete once it is. */
struct copy_record {
    struct record_header header;
    uint32_t pid, flags;
    uint32_t piece_count, cpu;
    uint64_t event;                     /* the id of the perf event, or of the probe's site */
    uint64_t registers[REGISTER_COUNT]; /* in perf's order */
};

enum polled {
    POLLED_UNKNOWN,
    POLLED_NOTHING,
    POLLED_SOCKET,
    POLLED_PIPE,
};

struct sample_record {
    struct copy_record copy;
    uint64_t polled; /* by a thread that is leaving its CPU */
    uint64_t kernel_depth;
    uint64_t kernel_frames[COPY_KERNEL_FRAMES];
};

/* What to copy of one process besides its stacks. None is larger than a page. */
struct wanted_list {
    uint64_t count;
    struct {
        uint64_t address, size;
    } stretches[MAX_WANTED];
};

#define WAKE_WHEN_FILLING (UINT64_MAX - 1)
#define HAS_WOKEN UINT64_MAX

/* Mapped by both sides. */
struct copy_controls {
    uint64_t pid_namespace; /* the recorder's, by inode */
    uint64_t period;
    uint64_t largest_copy;
    uint64_t reach;   /* how much to copy of a stack whose top is unknown */
    uint64_t wake_at; /* the first record from then on, or in a filling ring, wakes the recorder */
    uint64_t lost;    /* records for which the ring had no room */
};

struct name_request {
    uint64_t address;
    _Alignas(uint64_t) char name[256];
};
