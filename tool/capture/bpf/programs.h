/* A set of BPF programs that is compiled into the command, and the ring in which they deliver. */
#pragma once

#include <glib.h>

#include "capture/bpf/ring.h"

/* The build makes NAME_bpf from NAME.bpf.c. */
struct bpf_image {
    const uint8_t *start, *end;
};

struct bpf_request {
    const char *user; /* what needs them, for messages: "the bpf engine" */
    const struct bpf_image *object;
    const char *const *skipped; /* the programs not to load, ending with NULL; or NULL */
    size_t ring_size;           /* a power of two */
    int attach_type; /* of them all, if libbpf cannot tell it from their sections; or 0 */
};

struct bpf_programs {
    struct bpf_object *object;
    struct copy_controls *controls;
    struct bpf_ring ring;
    uint64_t reached_further_at;
};

/* The error is a clause that names what is missing. */
bool bpf_programs_load(struct bpf_programs *programs, const struct bpf_request *request,
                       GError **error);
void bpf_programs_unload(struct bpf_programs *programs);

/* The descriptor of a program or a map, which stays theirs. */
int bpf_programs_fd(const struct bpf_programs *programs, const char *name);

/* Maps the first page of an array, until it is unmapped. NULL if it cannot. */
void *bpf_programs_map(const struct bpf_programs *programs, const char *name);

/* Has the first record from that time on wake whoever polls the ring. */
static inline void bpf_programs_wake_at(struct bpf_programs *programs, uint64_t time)
{
    __atomic_store_n(&programs->controls->wake_at, time, __ATOMIC_RELAXED);
}

/* How many records have been lost since this was last asked. */
static inline uint64_t bpf_programs_take_lost(struct bpf_programs *programs)
{
    return __atomic_exchange_n(&programs->controls->lost, 0, __ATOMIC_RELAXED);
}

/* After a walk of this copy came up short: takes more of such stacks, if that could help. */
bool bpf_programs_reach_further(struct bpf_programs *programs, const struct copy_record *copy);
