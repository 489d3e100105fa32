/* The native code that runs Ruby's: vm_exec(), the loop that it calls, and what a JIT has made. */
#pragma once

#include "code/source.h"

struct ruby_loop {
    struct crossing crossing;
    struct source *source;
    GArray *exec, *core; /* their pieces, as addresses in the library */
    struct module *jit;
    GHashTable *jit_callers; /* a set of return addresses */
};

/* False, with nothing to clear, if the library has no such functions. */
bool ruby_loop_find(struct ruby_loop *loop, struct source *source);
void ruby_loop_clear(struct ruby_loop *loop);

/* As source_type's `search`. */
void ruby_loop_search(struct ruby_loop *loop, uint64_t address);

enum loop_part {
    PART_ELSEWHERE,
    PART_LIBRARY, /* any other of the interpreter's functions */
    PART_EXEC,
    PART_CORE,
    PART_JIT,
};

enum loop_part ruby_loop_part(const struct ruby_loop *loop, const struct site *site);
