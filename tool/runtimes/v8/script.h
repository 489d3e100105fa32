/* A script: its file, and where its lines start. Any thread may use one. */
#pragma once

#include "runtimes/v8/heap.h"

struct v8_script {
    char *file;
    int32_t first_line; /* counted from 0 */

    /* Its lines are counted when first asked for, which is not while the program is held. */
    gsize is_counted;
    GBytes *text;
    uint32_t width;
    GArray *line_starts;
};

/* No other script of its heap has the same, ever. */
uint32_t v8_script_id(const struct v8_object *script);

/* A new reference, or NULL if it moved while it was read. Adds the size of a new one to `bytes`. */
struct v8_script *v8_script_read(struct v8_reader *reader, struct v8_heap *heap,
                                 const struct v8_object *script, size_t *bytes);

struct v8_script *v8_script_ref(struct v8_script *script);
void v8_script_unref(struct v8_script *script);

/* The line of a character, or 0 if the text could not be had. */
uint32_t v8_script_line(struct v8_script *script, uint32_t offset);
