/*
 * The counted loops of a compiled method, from its instructions. C2 makes several machine loops of
 * one in the source: an unrolled one, others for the first and last turns, and one around them that
 * polls. They hand one counter on, which makes them a nest.
 */
#pragma once

#include "runtimes/hotspot/blob.h"

enum {
    NO_REGISTER = 0xff
};

struct flow_block {
    struct range code; /* first, for a search by address */
    uint64_t target;   /* of the jump or branch that ends it, or 0 */
    bool falls_through;

    uint8_t sources[REGISTER_COUNT]; /* the register that each was copied or stepped from */
    uint32_t stepped;                /* those that have had a constant added */
    uint8_t tested, tested_source;   /* by its branch */

    /* The rest is not the decoder's. */
    uint64_t point;       /* its own, or that of a trap to which it branches; or 0 */
    int next[2];          /* or -1 */
    unsigned order;       /* in reverse postorder */
    int loop;             /* the innermost, or -1 */
    GArray *predecessors; /* of int */
};

struct flow_loop {
    int head, parent, nest; /* a nest is known by the index of one of its loops */
    uint32_t counters;
    bool has_inner_loop;
    uint64_t point; /* one within it but outside its inner loops, or 0 */
    void *identity; /* its user's, from g_malloc() */
};

struct flow_graph {
    GArray *blocks; /* by address */
    GArray *loops;  /* in postorder, so inner ones first */
};

/* `is_trap` says whether a call to that address never returns. */
struct flow_source {
    const struct blob *blob;
    const uint8_t *code;
    bool (*is_trap)(void *context, uint64_t target);
    void *context;
};

/* One file per architecture. A block also ends at each point. */
GArray *flow_decode(const struct flow_source *source);

/* With which it makes an empty block, and adds what each instruction does. */
struct flow_block flow_block_at(uint64_t pc);
void flow_note_write(struct flow_block *block, uint8_t to, uint8_t from, bool is_stepped);
void flow_note_test(struct flow_block *block, uint8_t tested);

struct flow_graph *flow_new(const struct flow_source *source);
void flow_free(struct flow_graph *flow);

static inline struct flow_block *flow_block(const struct flow_graph *flow, int index)
{
    return &g_array_index(flow->blocks, struct flow_block, index);
}

static inline struct flow_loop *flow_loop(const struct flow_graph *flow, int index)
{
    return &g_array_index(flow->loops, struct flow_loop, index);
}

/* The block that holds an address, or -1. */
int flow_find(const struct flow_graph *flow, uint64_t address);

bool flow_is_within(const struct flow_graph *flow, int block, int loop);

/* A point within any loop of its nest, or 0. */
uint64_t flow_nest_point(const struct flow_graph *flow, const struct flow_loop *loop);

/* The head of the first loop of its nest. */
int flow_nest_head(const struct flow_graph *flow, const struct flow_loop *loop);

/* What is next to a block on the paths to it or from it, with no step backwards in a loop. */
struct flow_reach {
    GArray *points; /* the first block with one on each path */
    GArray *loops;  /* one of each nest without a point that is met before them */
};

struct flow_reach flow_reach(const struct flow_graph *flow, int start, bool is_forward);
void flow_reach_clear(struct flow_reach *reach);
typedef struct flow_reach FlowReach;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FlowReach, flow_reach_clear)
