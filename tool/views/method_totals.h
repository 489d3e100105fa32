/* Samples by method, overload or specialisation. */
#pragma once

#include "profile/profile.h"

struct method_total {
    const char *signature;
    uint64_t self, total;
};

/* From the name of each function that has signatures to an array of these, largest first. */
GHashTable *method_totals(const Profile *profile);
