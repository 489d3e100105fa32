/* All that is known of one JVM. hotspot.c is the guide to the parts. */
#pragma once

#include "base/rate_limit.h"
#include "runtimes/hotspot/continuation.h"
#include "runtimes/hotspot/heap_size.h"
#include "runtimes/hotspot/method.h"
#include "runtimes/hotspot/pieces.h"
#include "runtimes/hotspot/thread_names.h"

enum jvm_state {
    JVM_STARTING,
    JVM_UNDERSTOOD,
    JVM_REFUSED
};

extern const struct allocator hotspot_allocator;

struct hotspot {
    struct source source;
    struct hotspot_vm vm;
    enum jvm_state state;
    struct rate_limit attempts; /* to read its tables */
    struct range code_range;    /* empty until a stack has held code there */
    struct code_cache cache;
    struct java_methods methods;
    struct module *frames[TIER_COUNT];
    struct pieces pieces;
    struct continuations continuations;
    struct thread_names thread_names;
    struct heap_counters heap_counters;
};

/* False until the JVM has started, and for good if it is refused. */
bool hotspot_is_understood(struct hotspot *jvm);
