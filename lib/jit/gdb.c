/*
 * gdb finds a JIT's list by the name of a global symbol, and takes a library's symbol for the
 * program's if both have it. So the descriptor cannot be private: depending on how the program is
 * linked, LLVM or another JIT shares it, and changes the list under a lock that we cannot take.
 *
 * The library therefore puts two empty entries into the list as it is loaded, and from then on
 * works only between them. Others change the links on their outer sides, and we those within. If it
 * is loaded while other threads run, even that could damage their list, so it keeps to its own.
 */
#include "jit/gdb.h"

#include <stdlib.h>

#include "jit/object.h"
#include "sys/thread.h"

enum action {
    ACTION_ADD = 1,
    ACTION_REMOVE = 2,
};

struct descriptor {
    uint32_t version, action;
    struct usp_gdb_entry *relevant, *first;
};

#define SHARED __attribute__((weak, visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier) */
SHARED struct descriptor __jit_debug_descriptor = {.version = 1};

/* The debugger has a breakpoint here. */
SHARED void __jit_debug_register_code(void);
__attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* This file's definitions, even if those names have been bound to another's. Mach-O has no aliases.
 */
#ifdef __ELF__
extern struct descriptor usp_own_descriptor
    __attribute__((alias("__jit_debug_descriptor"), visibility("hidden")));
void usp_own_register_code(void)
    __attribute__((alias("__jit_debug_register_code"), visibility("hidden")));
#else
#define usp_own_descriptor __jit_debug_descriptor
#define usp_own_register_code __jit_debug_register_code
#endif

/* Volatile, or the compiler may take the two addresses for one. */
static struct descriptor *volatile descriptor = &__jit_debug_descriptor;
static void (*register_code)(void) = __jit_debug_register_code;

/* On the heap, since the list may outlive a plug-in that holds this file. NULL without memory. */
static struct block {
    struct usp_gdb_bounds bounds;
    uint8_t object[USP_ELF_HEADER_SIZE];
} * block;

/* Before other constructors, which may announce code. */
__attribute__((constructor(101))) static void add_bounds(void)
{
    if (!(block = malloc(sizeof *block)))
        return;
    if (descriptor != &usp_own_descriptor && !usp_sys_is_only_thread()) {
        descriptor = &usp_own_descriptor;
        register_code = usp_own_register_code;
    }
    usp_jit_put_object(&(struct usp_bytes){block->object}, NULL);
    struct usp_gdb_bounds *bounds = &block->bounds;
    struct usp_gdb_entry *others = descriptor->first;
    *bounds = (struct usp_gdb_bounds){{&bounds->last, NULL, block->object, sizeof block->object},
                                      {others, &bounds->first, block->object, sizeof block->object},
                                      USP_JIT_MAGIC};
    if (others)
        others->previous = &bounds->last;
    __atomic_store_n(&descriptor->first, &bounds->first, __ATOMIC_RELEASE);
}

static void tell_debugger(enum action action, struct usp_gdb_entry *entry)
{
    descriptor->relevant = entry;
    descriptor->action = action;
    register_code();
}

void usp_gdb_add(struct usp_gdb_entry *entry)
{
    if (!block)
        return;
    entry->previous = &block->bounds.first;
    entry->next = entry->previous->next;
    entry->next->previous = entry;
    __atomic_store_n(&entry->previous->next, entry, __ATOMIC_RELEASE);
    tell_debugger(ACTION_ADD, entry);
}

void usp_gdb_remove(struct usp_gdb_entry *entry)
{
    if (!entry->previous)
        return;
    entry->previous->next = entry->next;
    entry->next->previous = entry->previous;
    tell_debugger(ACTION_REMOVE, entry);
}
