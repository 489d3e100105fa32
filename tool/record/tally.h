/* The counts that `record` shows while it runs and when it ends. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "unwind/outcome.h"

struct tally {
    uint64_t samples;
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t losses;
    json_t *lost; /* a reason to a count */
};

void tally_lose(struct tally *tally, const char *reason, uint64_t count);
