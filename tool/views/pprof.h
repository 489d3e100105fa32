#pragma once

#include "profile/profile.h"

enum pprof_labels {
    PPROF_ALL_LABELS,
    PPROF_PROCESS_LABEL, /* for a server that keeps a series for each set of labels */
};

/* The profile in pprof's format, gzipped as that format requires. */
GBytes *pprof_encode(const Profile *profile, enum pprof_labels labels);
