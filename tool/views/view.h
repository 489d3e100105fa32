/* Shows a profile in the browser. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct view_options {
    const char *path; /* of the recording, which the page hands to Perfetto */
    uint16_t port;    /* 0 for any */
    bool opens_browser;
    FILE *out; /* for the address */
};

/* Takes the profile, and serves until it is interrupted. */
bool view(Profile *profile, const struct view_options *options, GError **error);
