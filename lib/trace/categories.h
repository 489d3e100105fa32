/* Which categories are switched on. Asking is lock-free and safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Even, never 0, and different after every switch: a verdict can be cached as this plus 0 or 1. */
extern _Atomic uint64_t usp_category_epoch;

bool usp_category_is_on(const char *category);

/* Applies a list such as "db,net*,-net.dns". Unless it starts with a `-`, all else goes off. */
void usp_categories_apply(const char *list);
