/* The counts that `record` shows while it runs and when it ends. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "profile/loss.h"
#include "unwind/outcome.h"

struct stats {
    uint64_t samples;
    uint64_t allocations, allocated_bytes; /* the samples, and what they stand for */
    uint64_t outcomes[OUTCOME_COUNT];
    bool has_new_losses;
    uint64_t lost[LOSS_TYPE_COUNT], lost_in_file[LOSS_TYPE_COUNT];
    GPtrArray *notices;
};

void stats_init(struct stats *stats);
void stats_clear(struct stats *stats);

/* A line for the summary, unless it has that line already. */
void stats_notice(struct stats *stats, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Those lines, as the recording keeps them. */
json_t *stats_notices_json(const struct stats *stats);

void stats_lose(struct stats *stats, enum loss_type type, uint64_t count);

/* Those of the present file, as it keeps them. They are then no longer new. */
json_t *stats_take_losses(struct stats *stats);
