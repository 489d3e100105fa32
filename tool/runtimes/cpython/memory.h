/* An interpreter's memory as it was at one sample: in the process, or in what a recipe copied. */
#pragma once

#include "code/source.h"

struct cpython_memory {
    const struct source *source;
    const struct snapshot *snapshot;
    bool has_missed; /* a copy lacked something that was asked for */
};

bool cpython_read(struct cpython_memory *memory, uint64_t address, void *bytes, size_t size);

/*
 * For strings and bytes, which never change. Those of the frozen modules lie in the interpreter's
 * own file, in pages that the process may never have touched, and that BPF then cannot copy.
 */
bool cpython_read_constant(struct cpython_memory *memory, uint64_t address, void *bytes,
                           size_t size);

bool cpython_is_in_file(const struct cpython_memory *memory, uint64_t address, size_t size);

/* Whether a copy has all of the code's fingerprints, as they were. */
bool cpython_copy_shows(const struct cpython_memory *memory, const struct code *code);
