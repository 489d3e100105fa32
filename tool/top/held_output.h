/* A command that `top` launches must neither take its keys nor write over its screen. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct held_output {
    FILE *file;     /* NULL if nothing is held */
    int streams[3]; /* our own, while the command's stand in for them; or -1 */
};

/* Until held_output_restore(), a child inherits a file for its output, and no terminal to read. */
bool held_output_begin(struct held_output *held, GError **error);
void held_output_restore(struct held_output *held);

/* Forgets all but the last megabyte, so that a talkative command cannot fill the disk. */
void held_output_trim(const struct held_output *held);

/* Writes what has been held to standard error. */
void held_output_end(struct held_output *held);
