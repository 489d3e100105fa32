/* Objects in the Java heap. The JVM does not describe their fields, so those are found by symbol.
 */
#pragma once

#include "runtimes/hotspot/forwarding.h"

struct steady_reader;

struct java_heap {
    const struct hotspot_vm *vm;
    struct steady_reader *reader; /* unless NULL, fields are read through it */
    struct forwarding forwarding;
    bool has_short_references;
    uint64_t reference_base;
    unsigned reference_shift;
    unsigned length_offset, bytes_offset; /* in a byte[] */
    unsigned class_size;                  /* 0 if an object's class is in its first word */
    int32_t string_value, string_coder;   /* Java 8 has no coder, and UTF-16 in a char[] */
};

/* Once the JVM has started. False if its collector makes references unsafe to follow. */
bool java_heap_open(struct java_heap *heap, const struct hotspot_vm *vm);

/* These are 0 if they cannot be read. */
int32_t java_heap_int(const struct hotspot_vm *vm, uint64_t address);
int32_t java_heap_offset(const struct hotspot_vm *vm, const char *symbol);
int32_t java_heap_field(const struct java_heap *heap, uint64_t address);
uint64_t java_heap_reference(const struct java_heap *heap, uint64_t address);

/* The java.lang.Thread of a JavaThread. */
uint64_t java_heap_thread(const struct java_heap *heap, uint64_t thread);

/* NULL unless it is a short one, and not empty. */
char *java_heap_string(const struct java_heap *heap, uint64_t string);

/* A number that differs after any collection, or 0 while one has the threads stopped. */
uint64_t java_heap_age(const struct java_heap *heap);
