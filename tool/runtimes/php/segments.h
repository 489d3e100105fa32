/* The memory that opcache shares between processes: compiled scripts, and the JIT's code. */
#pragma once

#include "base/range.h"
#include "code/source.h"

struct php_segments {
    const struct source *source;
    GArray *ranges;
    bool has_started; /* a script has run, so opcache has mapped all that it ever will */
    bool is_final;
};

void php_segments_init(struct php_segments *segments, const struct source *source);
void php_segments_clear(struct php_segments *segments);

/* The segment that holds an address, or NULL. */
const struct range *php_segment_at(struct php_segments *segments, uint64_t address);
