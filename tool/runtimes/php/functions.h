/* Names and lines of the functions that frames point to. */
#pragma once

#include "code/sampled_memory.h"
#include "runtimes/php/layout.h"
#include "runtimes/php/segments.h"

struct php_function {
    bool is_internal;
    char *name; /* NULL for one of the engine's stand-ins, which is not shown */
    char *file;
    uint64_t handler;     /* an internal function's code */
    struct range oplines; /* a user function's */
    uint32_t first_line, last_line;

    struct code *prints; /* which has only fingerprints, and the module for interpreted frames */
    GHashTable *lines;   /* by opline */
    uint64_t checked_in; /* the walk for which the fingerprints have been asked */
};

/* The first frame of a fiber has an internal function of no name and no code. */
static inline bool php_starts_fiber(const struct php_function *function)
{
    return function->is_internal && !function->name && !function->handler;
}

struct php_functions;

struct php_functions *php_functions_new(struct sampled_memory *memory,
                                        const struct php_layout *layout,
                                        struct php_segments *segments);
void php_functions_free(struct php_functions *functions);

/* For each walk: checks what is remembered of the functions of these struct php_frame. */
void php_functions_begin(struct php_functions *functions, const GArray *frames);

/* NULL if there is none. It lasts for the walk. */
struct php_function *php_function_at(struct php_functions *functions, uint64_t address);

/* 0 unless the opline is one of the function's, or that has only one line. */
uint32_t php_function_line(struct php_functions *functions, struct php_function *function,
                           uint64_t opline);

/* For source_frame(). The function must have a name. */
struct module *php_function_module(struct php_functions *functions,
                                   const struct php_function *function, bool is_compiled);

#define INTERNAL_PATH "[php]"
