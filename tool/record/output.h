/* The file that a recording goes to. An earlier one is touched only once recording has begun. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct output {
    const char *path;
    char *temporary; /* its name until it is put in place, if it cannot do without one */
    bool is_nameless;
    int fd;
    int failure; /* to create it or put it in place, as an errno value */
};

bool output_create(struct output *output, const char *path, GError **error);

/* Keeps what was at the path as PATH.old, and takes its place. */
bool output_put_in_place(struct output *output, GError **error);

/* Removes the file if it was never put in place. */
void output_close(struct output *output);

/* Words a failure to create or write the file. Returns false. */
bool output_fail(const struct output *output, int failure, GError **error);
