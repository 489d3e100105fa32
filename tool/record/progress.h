/* What `record` tells the user, on standard error. */
#pragma once

#include "capture/engine.h"
#include "record/stats.h"

/* The live line. These do nothing unless we are in the foreground of a terminal. */
void progress_show(const struct stats *stats, uint64_t elapsed);
void progress_say(const char *text);
void progress_clear(void);

void progress_summarize(const struct stats *stats, uint64_t elapsed, const struct engine *engine,
                        bool wall, const char *path);
