/* Reads the copies that BPF programs have put in a ring, in place and up to a given time. */
#pragma once

#include <glib.h>

#include "capture/bpf/records.h"
#include "unwind/snapshot.h"

struct bpf_ring {
    int fd; /* not its own */
    size_t size;
    uint64_t *read_position;
    const uint64_t *write_position;        /* followed by the records */
    GArray *excerpts, *heap_parts, *finds; /* of the copy in hand */
};

bool bpf_ring_open(struct bpf_ring *ring, int fd, size_t size);
void bpf_ring_close(struct bpf_ring *ring);

/* The record and the snapshot last until it returns. */
typedef void copy_handler(void *context, const struct copy_record *record,
                          struct snapshot *snapshot);

/* Hands over the copies begun by `limit`, waiting for any that is still being written. */
void bpf_ring_drain(struct bpf_ring *ring, uint64_t limit, copy_handler *handle, void *context);

struct registers copy_registers(const struct copy_record *record);
