/* Checks many pieces of code in one system call, since a stopped thread may be waiting. */
#pragma once

#include "code/code.h"

enum {
    BATCH_CODES = 64,
    BATCH_PARTS = 256,
};

struct fingerprint_batch {
    const struct process *process;
    size_t code_count, part_count, size;
    struct code *codes[BATCH_CODES];
    struct iovec fingerprint_parts[BATCH_PARTS];
};

void fingerprint_batch_begin(struct fingerprint_batch *batch, const struct process *process);

/* The code must last until the check. It may be added more than once. */
void fingerprint_batch_add(struct fingerprint_batch *batch, struct code *code);

/* Updates each one's `last_seen` or `is_broken`, as code_is_unchanged() does. */
void fingerprint_batch_check(struct fingerprint_batch *batch);
