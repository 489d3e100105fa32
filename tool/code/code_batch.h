/* Checks many pieces of code in one system call, since a stopped thread may be waiting. */
#pragma once

#include "code/code.h"

enum {
    BATCH_CODES = 64,
    BATCH_WITNESSES = 256,
};

struct code_batch {
    const struct process *process;
    size_t code_count, witness_count, size;
    struct code *codes[BATCH_CODES];
    struct iovec witnesses[BATCH_WITNESSES];
};

void code_batch_begin(struct code_batch *batch, const struct process *process);

/* The code must last until the check. It may be added more than once. */
void code_batch_add(struct code_batch *batch, struct code *code);

/* Updates each one's `last_seen` or `is_broken`, as code_is_unchanged() does. */
void code_batch_check(struct code_batch *batch);
