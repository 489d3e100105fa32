/* Writes an event into a lane, in the form that layout.h gives. Safe in a signal handler. */
#pragma once

#include <unspool/trace.h>

#include "trace/lane.h"

/* The words of usp_trace_site.cache. */
enum {
    SITE_SHAPE = 0,          /* one for each session: the pool's serial number, above its shape */
    SITE_VERDICT = SESSIONS, /* of the category switches */
};

struct event {
    usp_fxt_type type;
    usp_trace_site *site; /* if not NULL, its shape is the same every time */
    const char *category, *name;
    uint64_t id;
    const usp_fxt_arg *args;
    size_t arg_count;
    uint64_t *probe_shape; /* marks a probe's hit, and does for it what a site's cache does */
};

static inline uint64_t site_shape(const usp_trace_site *site, enum session session)
{
    return __atomic_load_n(&site->cache[SITE_SHAPE + session], __ATOMIC_ACQUIRE);
}

bool usp_args_are_valid(const usp_fxt_arg *args, size_t count);

/* Returns whether the event was recorded. If not, it has been counted as lost. */
bool usp_encode(struct lane *lane, const struct event *event);
