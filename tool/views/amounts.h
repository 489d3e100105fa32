/* Weights as text. */
#pragma once

#include "profile/profile.h"

/* Returned by value, so that it can be an argument of printf(). */
struct amount {
    char text[24];
};

/* Such as "512 B", "1.50 kB" or "120 MB": at most seven columns. */
struct amount amount_in_bytes(double bytes);

/* A number of samples for time, and otherwise bytes. */
struct amount amount_of(enum measure measure, uint64_t weight);

/* The same, with a unit for samples too. */
struct amount amount_with_unit(enum measure measure, uint64_t weight);

/* A percentage for time, and otherwise bytes. */
struct amount amount_among(enum measure measure, uint64_t weight, uint64_t whole);

/* What a column of amount_of() is called. */
static inline const char *measure_unit(enum measure measure)
{
    return measure == MEASURE_TIME ? "samples" : "bytes";
}
