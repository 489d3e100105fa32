/* The counts that `record` shows while it runs and when it ends. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

#include "unwind/outcome.h"

struct stats {
    uint64_t samples;
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t losses;
    json_t *lost, *lost_in_file; /* a reason to a count */
    GPtrArray *notices;
};

void stats_init(struct stats *stats);
void stats_clear(struct stats *stats);

/* A line for the summary, unless it has that line already. */
void stats_notice(struct stats *stats, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Those lines, as the recording keeps them. */
json_t *stats_notices_json(const struct stats *stats);

void stats_lose(struct stats *stats, const char *reason, uint64_t count);
