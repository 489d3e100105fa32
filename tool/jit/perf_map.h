/* The lines of a perf map: "START SIZE NAME", with both numbers in hexadecimal. */
#pragma once

#include "jit/announced.h"

/* Takes the function. */
typedef void perf_map_visitor(void *context, uint64_t start, struct announced *function);

/* Visits each whole line that makes sense, and returns the size of the whole lines. */
size_t perf_map_parse(const uint8_t *bytes, size_t size, perf_map_visitor *visit, void *context);
