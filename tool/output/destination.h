/*
 * What `record -o` names: a file, perhaps behind links, or a stream. A stream is whatever cannot be
 * replaced by name: a pipe, a device, or a descriptor, as in "-" and /dev/stdout.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct destination {
    char *path; /* of a file, past its links; or what to call a stream */
    bool is_stream;
    int fd; /* of a stream, or -1 */

    /* What came of a single file. */
    char *written; /* the name that it has in the end, or NULL */
    bool is_lost;  /* it was removed, and could not be written again */
};

/* Opens nothing. Clear it, whatever the result. */
bool destination_find(struct destination *self, const char *given, GError **error);

/*
 * Call it before a command is forked or a signal blocked: it waits for a FIFO's reader, and if the
 * stream is standard output, turns that to standard error, for a command to inherit.
 */
bool destination_open(struct destination *self, GError **error);

void destination_clear(struct destination *self);
