/* Puts a fiber's control frames among the native frames of a walk. */
#pragma once

#include "runtimes/ruby/cache.h"
#include "runtimes/ruby/frames.h"
#include "runtimes/ruby/loop.h"
#include "runtimes/ruby/names.h"

struct ruby_weaver {
    struct ruby_loop *loop;
    struct sampled_memory memory;
    struct ruby_heap heap;
    struct ruby_frames frames;
    struct ruby_names names;
    struct ruby_cache iseqs, methods;
    GHashTable *functions, *positions;

    /* Of the walk under way. */
    const struct walk *walk;
    size_t natives_left;
    guint next_frame;
    GArray *woven; /* outermost first */
    bool is_whole;
};

void ruby_weaver_init(struct ruby_weaver *self, struct ruby_loop *loop,
                      const struct ruby_layout *layout);
void ruby_weaver_clear(struct ruby_weaver *self);

/*
 * For a whole walk with a call of vm_exec(). Returns its outcome, and leaves in `woven` the frames
 * that are certain: the innermost, if not all.
 */
enum outcome ruby_weave(struct ruby_weaver *self, const struct snapshot *snapshot,
                        const struct walk *walk);
