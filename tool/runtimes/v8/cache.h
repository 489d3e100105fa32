/* Which of V8's code or bytecode was at an address, at the moment of a sample. */
#pragma once

#include "runtimes/v8/wasm.h"

struct v8_cache {
    struct v8_heaps *heaps;
    struct v8_wasm wasm;
    struct v8_bytecode_sizes sizes;
    GTree *codes;                 /* a range tree */
    struct v8_code *recent[4093]; /* in front of it, by a remainder of the address */
    size_t bytes;
};

void v8_cache_init(struct v8_cache *cache, struct v8_heaps *heaps);
void v8_cache_clear(struct v8_cache *cache);

/* Between walks: forgets everything if it has grown too large. */
void v8_cache_trim(struct v8_cache *cache);

/* What is known to be there, if that holds for the moment without another look. */
struct v8_code *v8_cache_recall(struct v8_cache *cache, uint64_t address, struct moment moment);

/*
 * These look, and their result is valid until the next look. The first sets it to NULL, and
 * succeeds, if the code is not V8's.
 */
enum outcome v8_cache_read_code(struct v8_cache *cache, uint64_t pc, const struct v8_hints *hints,
                                struct moment moment, struct v8_code **code);
enum outcome v8_cache_read_bytecode(struct v8_cache *cache, uint64_t reference,
                                    const struct v8_hints *hints, struct moment moment,
                                    struct v8_code **code);
