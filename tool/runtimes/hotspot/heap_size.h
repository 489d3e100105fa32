/* The bytes in use in a JVM's heap, from the counters that it keeps for jstat. */
#pragma once

#include "runtimes/hotspot/vm.h"

enum {
    MAX_SPACES = 8
};

/* It starts zeroed. */
struct heap_counters {
    struct iovec places[MAX_SPACES];
    size_t count;
    uint32_t searched; /* how many bytes of counters there were at the last search */
};

/* 0 if it keeps none. */
uint64_t hotspot_heap_size(struct heap_counters *counters, const struct hotspot_vm *vm);
