/* What to call the functions of one process. */
#pragma once

#include "runtimes/luajit/frame.h"

#define NATIVE_FILE "[C]"

struct lua_names {
    struct prototypes *prototypes;
    GHashTable *by_definition; /* where a prototype is defined, to its name */
    GHashTable *taken;         /* a set of files with names */
    uint64_t index_name;       /* where the running state keeps the string "__index" */
};

void lua_names_init(struct lua_names *self, struct prototypes *prototypes);
void lua_names_clear(struct lua_names *self);

/*
 * For the first of an activation's frames from some depth outwards. It lasts for the walk. NULL for
 * a function in C that C has called, which its native frame shows better.
 */
const char *lua_name(struct lua_names *self, const struct lua_frame *frames, size_t count);
