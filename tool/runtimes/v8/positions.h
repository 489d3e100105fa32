/* Tables from offsets in code to source positions: arrays of struct v8_stretch, in order. */
#pragma once

#include "runtimes/v8/module.h"

struct v8_stretch {
    uint32_t offset; /* it runs to the next one's */
    uint64_t position;
};

GArray *v8_positions_new(void);
void v8_positions_add(GArray *positions, uint32_t offset, uint64_t position);
uint64_t v8_position_at(const GArray *positions, uint32_t offset);

/* From V8's encoding, as far as that makes sense. */
GArray *v8_positions_decode(const struct v8_layout *layout, struct cursor table);

/* From a ByteArray in that encoding. */
GArray *v8_positions_read(struct v8_reader *reader, uint64_t table);

/* Empty if V8 has not kept them. */
GArray *v8_positions_of_bytecode(struct v8_reader *reader, const struct v8_object *bytecode);

/* The bytes that each bytecode takes: plain, then after each of the two prefixes. */
struct v8_bytecode_sizes {
    uint8_t of[3][UINT8_MAX + 1];
};

/* They are all zero unless V8's table is among the bytes. */
void v8_bytecode_sizes_find(struct cursor constants, struct v8_bytecode_sizes *sizes);

GArray *v8_positions_of_baseline(struct v8_reader *reader, const struct v8_bytecode_sizes *sizes,
                                 const struct v8_object *code, const struct v8_object *bytecode);

/*
 * One file per architecture. Gives each instruction a position, where `points` has those of a few:
 * of the instruction that holds each offset. From `exits` on, the code only leaves.
 */
GArray *v8_positions_spread(const struct module *module, const GArray *points,
                            struct cursor instructions, uint32_t exits);
