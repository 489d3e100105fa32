/* The report's tables of spans and instants. Each prints nothing if the profile has none. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void print_spans(const Profile *profile, bool by_thread, FILE *out);
void print_instants(const Profile *profile, bool by_thread, FILE *out);
