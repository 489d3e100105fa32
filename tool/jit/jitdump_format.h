/* The jitdump format, as Linux's tools/perf/Documentation/jitdump-specification.txt gives it. */
#pragma once

#include "jit/announced.h"

struct jitdump_visitor {
    /* Takes the function. Times are as the file has them. */
    void (*load)(void *context, uint64_t time, uint64_t start, struct announced *function);
    void (*move)(void *context, uint64_t time, uint64_t from, uint64_t to);
};

/* Starts out zeroed. */
struct jitdump_parser {
    bool has_header;
    bool counts_cycles;  /* its times are the processor's counter, not CLOCK_MONOTONIC */
    const char *problem; /* why the rest of the file cannot be read, or NULL */

    /* These records come before the function that they describe. */
    GHashTable *lines; /* its address to the GBytes of a record */
    GBytes *eh_frame;
};

void jitdump_parser_clear(struct jitdump_parser *parser);

/* Visits the whole records at the start of the bytes, and returns their size. */
size_t jitdump_parse(struct jitdump_parser *parser, const uint8_t *bytes, size_t size,
                     const struct jitdump_visitor *visitor, void *context);
