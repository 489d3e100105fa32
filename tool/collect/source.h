/* One program's pool, mapped into the recorder. Nothing about it is trusted. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "trace/transcribe.h"

struct source;

/* Does not keep `fd`, which may be an O_PATH descriptor. The timebase is copied. */
struct source *source_new(pid_t pid, int fd, uint64_t secret, usp_fxt_writer *writer,
                          const struct timebase *timebase, GError **error);
void source_free(struct source *source);

pid_t source_pid(const struct source *source);
bool source_is_file(const struct source *source, int fd);

/* Writes a bounded batch of events. Returns whether more are waiting. */
bool source_drain(struct source *source);

/* Whether the program has exited, exec'd or let go of the pool. */
bool source_has_ended(const struct source *source);
bool source_was_abandoned(const struct source *source);

/* Tells the program to stop. */
void source_close(struct source *source);

/* Closes, writes what is left, adds the losses to `lost`, and gives the program its memory back. */
void source_finish(struct source *source, uint64_t lost[LOSS_REASONS]);
