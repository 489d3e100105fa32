/* Finds what was meant by a mistyped word. */
#pragma once

#include <stddef.h>

struct typo {
    const char *typed;
    const char *nearest; /* NULL while nothing has come near */
    size_t distance;
};

/* The candidate is in lower case. */
void typo_consider(struct typo *typo, const char *candidate);
