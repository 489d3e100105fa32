/* Where the timeline's thread puts its records, and word of what it has missed. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "profile/loss.h"
#include "profile/shared_writer.h"

struct diagnostics {
    struct shared_writer *shared_writer; /* which that thread has taken whenever it is at work */
    GAsyncQueue *entries;
    GHashTable *warnings; /* those given so far */
};

struct log_entry {
    enum loss_type type;
    uint64_t lost; /* 0 for a warning */
    char text[];
};

void diagnostics_init(struct diagnostics *diagnostics);
void diagnostics_clear(struct diagnostics *diagnostics);

void diagnostics_lose(struct diagnostics *diagnostics, enum loss_type type, uint64_t count);

/* A line for the summary, and a log record in the file, unless it has been given before. */
void diagnostics_warn(struct diagnostics *diagnostics, pid_t pid, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* For any thread: the oldest entry, to be freed with g_free(), or NULL. */
struct log_entry *diagnostics_next(struct diagnostics *diagnostics);
