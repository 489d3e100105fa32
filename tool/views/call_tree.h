/* The calls that matter most, from the roots down, in a page or so. */
#pragma once

#include <stdio.h>

#include "views/totals.h"

void print_call_tree(const Profile *profile, const Totals *totals, FILE *out);
