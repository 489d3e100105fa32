/* What `unspool probes` prints. */
#pragma once

#include <stdio.h>

#include "probes/listing.h"

void listing_print_table(const GPtrArray *listing, FILE *out);
void listing_print_json(const GPtrArray *listing, FILE *out);
