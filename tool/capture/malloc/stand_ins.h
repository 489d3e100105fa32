/*
 * For --wall. A thread that waits to be unwound gives up its CPU, so on a busy machine nearly all
 * of its waiting for one would be put where it allocates, and look like a lock of its own. That
 * time is shared among its last stacks instead, like that of any thread that is preempted.
 */
#pragma once

#include "capture/sink.h"

struct stand_ins;

struct stand_ins *stand_ins_new(void);
void stand_ins_free(struct stand_ins *self);

/* To be shown every sample. Returns a new stack to count in its place, or NULL. */
struct stack *stand_ins_choose(struct stand_ins *self, const struct sample *sample);
