/* Closes links on other threads, since each waits for the kernel's readers. */
#pragma once

#include <stdbool.h>

#include "usdt/links.h"

struct closer;

/* Its threads inherit the caller's signal mask. */
struct closer *closer_new(enum link_kind kind);

/* Returns when all are closed. */
void closer_free(struct closer *self);

/* Takes an array of descriptors. */
void closer_take(struct closer *self, GArray *links);

/* Says that links may be about to be made. */
void closer_make_way(struct closer *self);

/* Goes on after that, if it is time. Returns in how many milliseconds to call it again, or -1. */
int closer_resume(struct closer *self);

/* Whether so many wait that no more should be made. */
bool closer_is_behind(struct closer *self);
