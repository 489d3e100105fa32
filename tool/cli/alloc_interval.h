/* The BYTES of --alloc. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* `text` is NULL without the option, which gives 0, and empty without a value. */
bool parse_alloc_interval(const char *text, uint64_t *interval, GError **error);
