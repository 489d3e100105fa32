/* An interpreter's memory as it was at one sample: in the process, or in what a recipe copied. */
#pragma once

#include "code/source.h"

struct sampled_memory {
    const struct source *source;
    const struct snapshot *snapshot;
    bool has_missed; /* a copy lacked something that was asked for */
};

bool sampled_read(struct sampled_memory *memory, uint64_t address, void *bytes, size_t size);

/* 0 if it cannot be read. */
uint64_t sampled_word(struct sampled_memory *memory, uint64_t address);

/*
 * For what never changes, such as names. Some lie in the interpreter's own file, in pages that the
 * process may never have touched, and that BPF then cannot copy.
 */
bool sampled_read_constant(struct sampled_memory *memory, uint64_t address, void *bytes,
                           size_t size);

bool sampled_is_in_file(const struct sampled_memory *memory, uint64_t address, size_t size);

/* Whether a copy has all of the code's fingerprints, as they were. */
bool sampled_copy_shows(const struct sampled_memory *memory, const struct code *code);

/* Whether the snapshot is a copy, in which a step with this mark was taken. */
bool sampled_has_mark(const struct sampled_memory *memory, uint32_t mark);
