/* The counts that `record` shows while it runs and when it ends. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

#include "unwind/outcome.h"

struct tally {
    uint64_t samples;
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t losses;
    json_t *lost, *lost_in_file; /* a reason to a count */
    GPtrArray *notices;
};

void tally_init(struct tally *tally);
void tally_clear(struct tally *tally);

/* A line for the summary, unless it has that line already. */
void tally_notice(struct tally *tally, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Those lines, as the recording keeps them. */
json_t *tally_notices_json(const struct tally *tally);

void tally_lose(struct tally *tally, const char *reason, uint64_t count);
