/* The fields of Java objects by name, as their classes describe them since Java 21. */
#pragma once

#include "runtimes/hotspot/heap.h"

struct java_classes {
    const struct java_heap *heap; /* which has a reader */
    uint64_t base;
    unsigned shift;
    GHashTable *known; /* by address */
};

/* False if the JVM does not describe enough. It must be cleared either way. */
bool java_classes_open(struct java_classes *classes, const struct java_heap *heap);
void java_classes_clear(struct java_classes *classes);

/* As "java/lang/Thread". Empty if it is no object. */
const char *java_class_of(struct java_classes *classes, uint64_t object);

/* The address of a field, or 0. */
uint64_t java_field(struct java_classes *classes, uint64_t object, const char *name);

/* The object that a field refers to, or 0. */
uint64_t java_follow(struct java_classes *classes, uint64_t object, const char *name);

/* The same for a static field of a class of the JDK's. */
uint64_t java_static_field(struct java_classes *classes, const char *class, const char *name);
uint64_t java_follow_static(struct java_classes *classes, const char *class, const char *name);
