/*
 * A module is a body of code that never changes: a file, a JIT's object, a registered table. It
 * answers questions about its own addresses, wherever and in however many processes it is loaded.
 *
 * Three threads use it, so that slow answers never hold up sampling. Each operation belongs to one
 * of them and needs no lock of its own; what two of them share is built once and then only read.
 */
#pragma once

#include <glib.h>

#include "profile/frame.h"
#include "unwind/infer.h"

struct module;

/* Any of these but `free` may be NULL. */
struct module_ops {
    /* The sampling thread's. Without `read`, instructions are read from the process. */
    bool (*rule)(struct module *module, uint64_t address, struct rule *rule);
    size_t (*read)(void *module, uint64_t address, void *bytes, size_t size); /* a code_reader's */

    /* Any thread's: the extent of the function at an address. */
    bool (*function)(struct module *module, uint64_t address, struct range *function);

    /* The writing thread's: a name fit to show, or NULL. */
    char *(*name)(struct module *module, uint64_t address);

    /* The DWARF thread's: appends source lines, the outermost function's first. */
    void (*lines)(struct module *module, uint64_t address, GArray *lines);

    void (*free)(struct module *module);

    /* The sampling thread's: as `function`, but only where that can be said at once. */
    bool (*quick_function)(struct module *module, uint64_t address, struct range *function);

    /* The DWARF thread's, after `lines`: tells the user, once, why some are missing. Or NULL. */
    char *(*take_notice)(struct module *module);
};

struct module {
    const struct module_ops *ops;
    gatomicrefcount references;
    enum frame_kind kind;
    enum frame_tier tier;
    bool is_table_alone; /* a JIT has registered it, with rules and no names */
    char *path;
    GBytes *build_id; /* or NULL */
};

#define JIT_PATH "[jit]"

void module_init(struct module *module, const struct module_ops *ops, enum frame_kind kind,
                 const char *path);

/* A module of which nothing is known but this. */
struct module *module_new_bare(enum frame_kind kind, const char *path);

struct module *module_ref(struct module *module);
void module_unref(struct module *module);
typedef struct module Module;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_unref)

bool module_function(struct module *module, uint64_t address, struct range *function);

/* What stands for a function that has no name: "[libfoo.so+0x1234]" or "[jit+0x1234]". */
char *module_label(struct module *module, uint64_t address);

/* An array of struct source_line that owns its strings. */
GArray *source_lines_new(void);
