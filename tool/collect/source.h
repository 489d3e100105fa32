/* One program's pool, mapped into the recorder. Nothing about it is trusted. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "collect/logbook.h"
#include "trace/transcribe.h"

struct source;

/* Does not keep `fd`, which may be an O_PATH descriptor. The timebase is copied. */
struct source *source_new(pid_t pid, int fd, uint64_t secret, struct logbook *logbook,
                          const struct timebase *timebase, GError **error);
void source_free(struct source *source);

pid_t source_pid(const struct source *source);
bool source_is_file(const struct source *source, int fd);

/* Writes a bounded batch of events. Returns whether more are waiting. */
bool source_drain(struct source *source);

bool source_has_written(const struct source *source);

/* A bit for each of the recorder's patterns that the program has seen match a probe. */
uint64_t source_matches(const struct source *source);

/* Whether the program has exited, exec'd or let go of the pool. */
bool source_has_ended(const struct source *source);
bool source_was_abandoned(const struct source *source);

/* Tells the program to stop. */
void source_close(struct source *source);

/* Closes, writes what is left, and gives the program its memory back. */
void source_finish(struct source *source);
