/* Where the timeline's thread puts its records, and word of what it has missed. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "profile/outlet.h"

struct logbook {
    struct outlet *outlet; /* which that thread has taken whenever it is at work */
    GAsyncQueue *entries;
    GHashTable *warnings; /* those given so far */
};

struct log_entry {
    uint64_t lost; /* 0 for a warning */
    char text[];
};

void logbook_init(struct logbook *logbook);
void logbook_clear(struct logbook *logbook);

/* `reason` is a key in reports. */
void logbook_lose(struct logbook *logbook, const char *reason, uint64_t count);

/* A line for the summary, and a log record in the file, unless it has been given before. */
void logbook_warn(struct logbook *logbook, pid_t pid, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* For any thread: the oldest entry, to be freed with g_free(), or NULL. */
struct log_entry *logbook_next(struct logbook *logbook);
