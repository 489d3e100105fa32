/* Java methods: their names, files and lines. */
#pragma once

#include "runtimes/hotspot/epoch.h"

struct java_method {
    char *name;       /* "java.util.HashMap.get" */
    char *file;       /* "java/util/HashMap.java", or NULL */
    char *parameters; /* "(int, String[])", or NULL */
    struct range bytecodes;
    GBytes *line_table;
    struct seen_range seen;
    GHashTable *frames; /* for the walker: a bytecode index to what shows it interpreted */
};

struct java_methods {
    const struct hotspot_vm *vm;
    struct epoch epoch;
    GHashTable *by_address;
};

void java_methods_init(struct java_methods *methods, const struct hotspot_vm *vm);
void java_methods_clear(struct java_methods *methods);

/* Once the JVM has started: finds another sign of freed classes, if it has no symbol for one. */
void java_methods_prepare(struct java_methods *methods);

/* The Method that was at an address. It is valid until the next call. */
enum outcome java_methods_find(struct java_methods *methods, uint64_t address, struct moment moment,
                               struct java_method **method);

void java_methods_forget(struct java_methods *methods, uint64_t address);

/* As source spells it, such as "java.lang.String" or "byte[]"; or NULL. */
char *java_class_name(const struct hotspot_vm *vm, uint64_t class);

#define NO_BYTECODE (-1)

/* The line of a bytecode, or the method's first for NO_BYTECODE. The strings are the method's. */
struct source_line java_method_line(const struct hotspot_vm *vm, const struct java_method *method,
                                    int32_t index);
