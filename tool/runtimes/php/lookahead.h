/* The JIT's code is in another process, which a read for each instruction would keep waiting. */
#pragma once

#include <glib.h>
#include <string.h>

#include "arch/arch.h"

enum {
    LOOKAHEAD = 512
};

struct lookahead {
    const struct code_reader *reader;
    uint64_t start;
    size_t size;
    uint8_t bytes[LOOKAHEAD];
};

static inline size_t read_ahead(void *context, uint64_t address, void *bytes, size_t size)
{
    struct lookahead *self = context;
    if (address - self->start >= self->size || self->size - (address - self->start) < size) {
        self->start = address;
        self->size = self->reader->read(self->reader->context, address, self->bytes, LOOKAHEAD);
    }
    size = MIN(size, self->size - (address - self->start));
    memcpy(bytes, self->bytes + (address - self->start), size);
    return size;
}
