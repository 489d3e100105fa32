/* Reads many small structures with few system calls, if they lie close together. */
#pragma once

#include "process/process.h"

/* Zero at first. What it gives is as old as it is, so it serves for one walk. */
struct read_ahead {
    uint64_t start;
    size_t size, reach;
    uint8_t *bytes;
};

void read_ahead_clear(struct read_ahead *ahead);

/* Only from what it has already. */
bool read_ahead_recall(const struct read_ahead *ahead, uint64_t address, void *bytes, size_t size);

bool read_ahead(struct read_ahead *ahead, const struct process *process, uint64_t address,
                void *bytes, size_t size);
