/*
 * For a source that looks code up only when a stack holds it: the addresses at which it found none.
 * The sites there are wrong once some is announced.
 */
#pragma once

#include "base/rate_limit.h"
#include "code/source.h"

/* Zero at first. */
struct misses {
    GQueue addresses;
    guint retries_due;
    struct rate_limit rate_limit;
};

void misses_clear(struct misses *misses);
void misses_add(struct misses *misses, struct source *source, uint64_t address);

/* At a poll: has the source search for a few again. News makes all of them due. */
void misses_retry(struct misses *misses, struct source *source, bool has_news);
