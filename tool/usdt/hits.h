/* What probes.bpf.c and the recorder have in common. Both compilers read this file. */
#pragma once

#include "capture/bpf/records.h"

enum {
    MAX_OPERANDS = 12,
    MAX_SITES = 65536,
    LONGEST_TEXT = PAGE_BYTES, /* with its terminator */
    NO_REGISTER = -1,
    COOKIE_PID_SHIFT = 32, /* a link's cookie has its process above its site */
};

/* Where an argument is: offset + base + index * scale, or in memory at that address. */
struct operand {
    int64_t offset;
    int16_t base, index; /* where each is among the saved registers, in bytes; or NO_REGISTER */
    uint8_t scale;
    uint8_t size; /* 0 if the argument is out of reach */
    uint8_t is_in_memory;
    uint8_t may_be_text;
};

struct site_operands {
    uint32_t count;
    uint32_t wants_stack;
    struct operand operands[MAX_OPERANDS];
};

/* Its first pieces are the texts that its values point at. */
struct hit_record {
    struct copy_record copy;
    uint64_t earlier_losses;
    uint32_t unreadable; /* a bit for each value */
    uint32_t text_count;
    uint64_t values[MAX_OPERANDS];
};

/* Mapped by both sides, for holding a program that has just loaded code. */
struct hold_controls {
    uint64_t attached_until; /* the probes of all that was mapped before this time are attached */
    uint64_t gave_up_at;
};
