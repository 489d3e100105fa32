/* Keeps the matching static probes attached to the recorded processes, as those change. */
#pragma once

#include "capture/engine.h"
#include "usdt/sites.h"

struct attacher;

/* Takes neither the programs nor the sites. */
struct attacher *attacher_new(const struct capture_plan *plan, const struct bpf_programs *programs,
                              struct probe_sites *sites, enum link_kind kind, GError **error);

/* Attaches to the target, and starts a thread for what comes later. */
void attacher_start(struct attacher *self);

/* Tells of another target. */
void attacher_add(struct attacher *self, pid_t pid);

enum blindness {
    BLIND_TO_PROCESS, /* after a fork, or a change of the thread that its links are tied to */
    BLIND_TO_LIBRARY, /* after its loader has tired of waiting */
    BLINDNESS_COUNT,
};

/* For how many more milliseconds code has run before its probes were attached. */
uint64_t attacher_take_blind_time(struct attacher *self, enum blindness kind);

/* The oldest line for the user, to be freed with g_free(), or NULL. */
char *attacher_next_warning(struct attacher *self);

/* Detaches from every process. */
void attacher_free(struct attacher *self);
