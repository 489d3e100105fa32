/* Gives each module, frame and stack an id when it is first seen, and tells the scribe of it. */
#pragma once

#include "capture/sink.h"
#include "record/scribe.h"
#include "unwind/walk.h"

struct catalog;

struct catalog *catalog_new(struct scribe *scribe);
void catalog_free(struct catalog *catalog);

/* The number of the file that is being written, from 1. No id holds from one file to the next. */
uint32_t catalog_file(const struct catalog *catalog);
void catalog_next_file(struct catalog *catalog);

/* The id of every stack while the scribe is swamped. */
#define STACK_UNWRITTEN 1

/* The walk's sites are struct code_site, and `kernel` may be NULL. Never 0. */
uint32_t catalog_stack(struct catalog *catalog, const struct walk *walk,
                       const struct kernel_stack *kernel);

/* Whether a sample in the present file may refer to it. */
bool catalog_has_stack(const struct catalog *catalog, uint32_t stack);

/* How the walk that gave a stack ended. It is part of the id, so no table has to remember it. */
enum outcome catalog_outcome(uint32_t stack);
