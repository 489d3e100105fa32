/* Gives each module, frame and stack an id, and tells the scribe of it, the first time that it is
 * seen. */
#pragma once

#include "capture/sink.h"
#include "record/scribe.h"
#include "unwind/walk.h"

struct catalog;

struct catalog *catalog_new(struct scribe *scribe);
void catalog_free(struct catalog *catalog);

/* The walk's sites are struct code_site, and `kernel` may be NULL. Never 0. */
uint32_t catalog_stack(struct catalog *catalog, const struct walk *walk,
                       const struct kernel_stack *kernel);

/* How the walk that gave a stack ended. It is part of the id, so that no table has to remember it.
 */
enum outcome catalog_outcome(uint32_t stack);
