#pragma once

#include <stdio.h>

#include "profile/profile.h"

void report_text(const Profile *profile, FILE *out);
void report_json(const Profile *profile, FILE *out);
