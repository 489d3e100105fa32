/* Answers the unwinder's questions about an address, from the best source that knows it. */
#pragma once

#include "code/layout.h"

struct code_site {
    struct site site;
    struct code *named;     /* gives its name and lines */
    struct code *described; /* gave its rule; often the same */
    uint32_t frame_id;      /* the recording's, or 0 */
};

/* Its context is a struct layout. */
extern const struct site_oracle code_oracle;
