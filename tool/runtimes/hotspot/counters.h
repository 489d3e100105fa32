/* The counters that a JVM keeps for jstat, unless it has -XX:-UsePerfData. */
#pragma once

#include "runtimes/hotspot/vm.h"

/*
 * Finds the 64-bit counters whose names match, and returns how many. `searched` starts as 0, and
 * spares a later call the search unless the JVM has added some.
 */
size_t hotspot_find_counters(const struct hotspot_vm *vm, const char *pattern, uint32_t *searched,
                             struct iovec *places, size_t room);

/* Whether it has made those that it starts with. */
bool hotspot_has_all_counters(const struct hotspot_vm *vm);
