/*
 * The announced functions, as a recorder finds them from outside. Recorders and libraries of any
 * age meet here, so a change of layout needs a new magic number.
 *
 * gdb's list can only be read whole. The same entries therefore also form a skip list by address,
 * in which a recorder looks up just the addresses that it samples. Unlike a balanced tree, a skip
 * list is sound at every instant of a change, even if the thread that makes it is paused.
 */
#pragma once

#include <stdint.h>

#define USP_JIT_MAGIC UINT64_C(0x3174696a2d707375) /* "usp-jit1" */

/* Holds the struct usp_jit_index. Unlike a symbol, a section survives stripping. */
#ifdef __APPLE__
#define USP_JIT_SECTION "__DATA,__unspool_jit"
#else
#define USP_JIT_SECTION ".unspool.jit"
#endif

enum {
    USP_JIT_LEVELS = 12
};

/* gdb's struct jit_code_entry. */
struct usp_gdb_entry {
    struct usp_gdb_entry *next, *previous;
    const void *object;
    uint64_t size;
};

/* One block holds this, its links and the function's ELF object. */
struct usp_jit_node {
    struct usp_gdb_entry entry;
    uint64_t seal;   /* usp_jit_seal() of its address while it is in the index, and then 0 */
    uint64_t serial; /* no other node has had it */
    uint64_t time;   /* of its announcement, by usp_sys_now() */
    uint64_t start, end;
    uint64_t levels;
    struct usp_jit_node *links[]; /* to the next node that has each level */
};

struct usp_jit_index {
    uint64_t magic;
    uint64_t announced, retired;
    struct usp_jit_node *links[USP_JIT_LEVELS];
};

static inline uint64_t usp_jit_seal(uint64_t node_address)
{
    return node_address ^ USP_JIT_MAGIC;
}

/* In gdb's list, the library's entries lie between these two, whose object is a bare ELF header. */
struct usp_gdb_bounds {
    struct usp_gdb_entry first, last;
    uint64_t magic;
};
