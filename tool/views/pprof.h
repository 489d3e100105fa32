#pragma once

#include "profile/profile.h"

/* What a server takes at once. A part ends with the stack that takes it to either of the first two.
 */
struct pprof_limits {
    size_t bytes; /* before compression */
    unsigned stacks;
    unsigned depth; /* a deeper stack keeps its innermost frames, under a marker */
};

struct pprof_part {
    GBytes *body; /* gzipped, as the format requires */
    size_t plain_size;
    uint64_t samples;
};

/*
 * For a server: an array of parts, each a whole profile, that add up to this one. They have no
 * command line, and only the label `process`, since each set of labels costs the server a series.
 * They are dated a millisecond apart from `date` on, or it would take them for copies of one.
 */
GArray *pprof_encode_parts(const Profile *profile, const struct pprof_limits *limits,
                           uint64_t date);
