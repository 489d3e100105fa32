/*
 * An engine counts a waiting thread's stack again and again by its id, perhaps for days, but an id
 * means something only in one file. So each thread's latest stacks are kept, to be written again:
 * the last that was read in place, and the last that was copied, since copies arrive late.
 */
#pragma once

#include "record/catalog.h"

struct still_stacks;

struct still_stacks *still_stacks_new(struct catalog *catalog);
void still_stacks_free(struct still_stacks *self);

/* `id` is what catalog_stack() has given the engine for them. */
void still_stacks_keep(struct still_stacks *self, pid_t tid, bool is_live, const struct walk *walk,
                       const struct kernel_stack *kernel, uint32_t id);
void still_stacks_forget(struct still_stacks *self, pid_t tid);

/* The id that the catalog now has for one that the engine was given. */
uint32_t still_stacks_renew(struct still_stacks *self, pid_t tid, uint32_t id);
