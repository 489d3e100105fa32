/*
 * The file that a recording goes to. An earlier one is touched only once recording has begun, and
 * never while it is being written: its writer holds a lock, as libunspool does on a trace.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RECORDING_SUFFIX ".fxt"

struct output {
    char *path;
    char *temporary; /* its name until it is put in place, if it cannot do without one */
    int fd;
    int failure; /* to create it or put it in place, as an errno value */
};

/* Also fails if it can tell that the file could not be put in place. Close it in either case. */
bool output_create(struct output *output, const char *path, GError **error);

/*
 * Keeps what was at the path as PATH.old, and takes its place. If that file has to stay, it takes
 * an unused name beside it, and says so.
 */
bool output_put_in_place(struct output *output, GError **error);

/*
 * For a finished file that may have lost its name meanwhile. One that was removed is written again.
 * The path becomes the name that it has now, or NULL if that is not known.
 */
bool output_recover(struct output *output, GError **error);

/* Removes the file if it was never put in place. */
void output_close(struct output *output);

bool output_is_being_written(const char *path);

/* Words a failure to create or write a file. Returns false. */
bool output_fail(const char *path, int failure, GError **error);
