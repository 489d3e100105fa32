/* One program's pool, mapped into the recorder. Nothing about it is trusted. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "output/diagnostics.h"
#include "trace/transcribe.h"

struct pool_reader;

/* Does not keep `fd`, which may be an O_PATH descriptor. The timebase is copied. */
struct pool_reader *pool_reader_new(pid_t pid, int fd, uint64_t secret,
                                    struct diagnostics *diagnostics,
                                    const struct timebase *timebase, GError **error);
void pool_reader_free(struct pool_reader *reader);

pid_t pool_reader_pid(const struct pool_reader *reader);
bool pool_reader_is_file(const struct pool_reader *reader, int fd);

/* Writes a bounded batch of events. Returns whether more are waiting. */
bool pool_reader_drain(struct pool_reader *reader);

/* Whether an idle program may miss this turn. One that has taken a chunk never does. */
bool pool_reader_can_wait(const struct pool_reader *reader, uint64_t now);

bool pool_reader_has_written(const struct pool_reader *reader);

/* A bit for each of the recorder's patterns that the program has seen match a probe. */
uint64_t pool_reader_matches(const struct pool_reader *reader);

/* Whether the program has exited, exec'd or let go of the pool. */
bool pool_reader_has_ended(const struct pool_reader *reader);
bool pool_reader_was_abandoned(const struct pool_reader *reader);

/* Tells the program to stop. */
void pool_reader_close(struct pool_reader *reader);

/* Closes, writes what is left, and gives the program its memory back. */
void pool_reader_finish(struct pool_reader *reader);
