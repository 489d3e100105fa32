/* The one version that is read on arm64 has no virtual threads, so none is ever found. */
#include "runtimes/hotspot/continuation.h"

void continuations_init(struct continuations *all, const struct hotspot_vm *vm)
{
    *all = (struct continuations){vm};
}

void continuations_clear(struct continuations *all G_GNUC_UNUSED)
{
}

void continuations_prepare(struct continuations *all)
{
    all->is_prepared = true;
}

uint64_t continuation_barrier(const struct hotspot_vm *vm G_GNUC_UNUSED)
{
    return 0;
}

bool continuation_is_thawed_by(const char *routine G_GNUC_UNUSED)
{
    return false;
}

bool continuation_find_entry(struct continuations *all G_GNUC_UNUSED, pid_t tid G_GNUC_UNUSED,
                             struct registers *registers G_GNUC_UNUSED)
{
    return false;
}

uint64_t continuation_of_entry(struct continuations *all G_GNUC_UNUSED, pid_t tid G_GNUC_UNUSED,
                               uint64_t entry G_GNUC_UNUSED)
{
    return 0;
}

bool frozen_frames_start(struct frozen_frames *frozen G_GNUC_UNUSED,
                         const struct continuations *all G_GNUC_UNUSED,
                         uint64_t continuation G_GNUC_UNUSED,
                         struct frame_state *frame G_GNUC_UNUSED)
{
    return false;
}

bool frozen_frames_next(struct frozen_frames *frozen G_GNUC_UNUSED,
                        const struct link *link G_GNUC_UNUSED,
                        struct frame_state *frame G_GNUC_UNUSED)
{
    return false;
}
