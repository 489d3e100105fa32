/*
 * LuaJIT 2.1's structures, with 64-bit references. It has no description of itself, but these have
 * kept their shape since March 2021. The few offsets that differ are read from its code (vm.h).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwind/recipe.h"

enum lua_type {
    TYPE_STRING = 4,
    TYPE_THREAD = 6,
    TYPE_PROTOTYPE = 7,
    TYPE_FUNCTION = 8,
    TYPE_TRACE = 9,
    TYPE_TABLE = 11,
};

#define LUA_NIL UINT64_MAX

static inline uint32_t tag_of(enum lua_type type)
{
    return ~(uint32_t)type & (UINT64_MAX >> RECIPE_TAG_SHIFT);
}

static inline uint64_t value_of(enum lua_type type, uint64_t object)
{
    return (uint64_t)tag_of(type) << RECIPE_TAG_SHIFT | object;
}

/* 0 unless the value is of that type. */
static inline uint64_t object_of(enum lua_type type, uint64_t value)
{
    return value >> RECIPE_TAG_SHIFT == tag_of(type) ? value ^ value_of(type, 0) : 0;
}

struct lua_string {
    uint64_t next;
    uint8_t marks, type, unused[2];
    uint32_t id, hash, length;
};

/* Its bytecode follows. */
struct lua_prototype {
    uint64_t next;
    uint8_t marks, type, parameter_count, frame_size;
    uint32_t instruction_count;
    uint64_t unused[2];
    uint64_t constants, upvalues;
    uint32_t object_count, number_count, size;
    uint8_t upvalue_count, flags;
    uint16_t trace;
    uint64_t chunk_name;
    uint32_t first_line, line_count;
    uint64_t lines, upvalue_names, variables;
};

struct lua_function {
    uint64_t next;
    uint8_t marks, type, builtin, upvalue_count; /* `builtin` is 0 if it is written in Lua */
    uint64_t globals, unused, bytecode;
    uint64_t native; /* or the first of a Lua function's upvalues */
};

struct lua_upvalue {
    uint64_t next;
    uint8_t marks, type, is_closed, is_constant;
    uint64_t unused[2], place;
};

struct lua_table {
    uint64_t unused[4], metatable, nodes;
    uint32_t array_size, mask;
};

struct lua_node {
    uint64_t value, key, next;
};

/* A coroutine, or the main thread. */
struct lua_thread {
    uint64_t next;
    uint8_t marks, type;
    uint64_t global, unused, base, top, stack_end, stack, upvalues, globals, c_frame;
};

struct lua_trace {
    uint64_t next;
    uint8_t marks, type;
    uint16_t snapshot_count;
    uint32_t end_of_ir;
    uint64_t unused[2], ir;
    uint32_t first_constant, entry_count;
    uint64_t snapshots, entries, prototype, first_pc;
    uint32_t first_instruction, code_size;
    uint64_t code;
    uint32_t loop;
    uint16_t child_count, stack_size, number, link, root;
};

struct lua_snapshot {
    uint32_t first_entry;
    uint16_t ir, code_offset;
    uint8_t slot_count, top_slot, entry_count, exits;
};

enum {
    SLOT_SIZE = 8,
    INSTRUCTION_SIZE = 4,
    FIRST_ARGUMENT = 2,            /* slots above the function that is called */
    FIRST_BASE = 2,                /* a trace counts slots from its first function */
    FIRST_VARIABLE = 0x8000,       /* of a trace's IR, whose constants come first */
    STACK_RESERVE = 8 * SLOT_SIZE, /* beyond a stack's end, for a call that will make it grow */

    /* In the state that a main thread shares with its coroutines. */
    GLOBAL_ACTIVITY = 184, /* a trace's number, or the complement of an enum lua_activity */
    GLOBAL_MAIN_THREAD = 192,
    /* From its field for the running thread. */
    RUNNING_TRACE_BASE = 8,
    RUNNING_INDEX_NAME = 56,

    /* Below a frame's base. The last two are there only if its link says so. */
    FRAME_LINK = 1 * SLOT_SIZE,
    FRAME_FUNCTION = 2 * SLOT_SIZE,
    FRAME_CONTINUED_PC = 3 * SLOT_SIZE,
    FRAME_CONTINUATION = 4 * SLOT_SIZE,
    CONTINUATION_OF_CALLBACK = 1,

    C_FRAME_FLAGS = 3,
    C_FRAME_RESUMES = 1,
};

enum lua_activity {
    LUA_COLLECTS = 2,
    LUA_LEAVES_TRACE,
    LUA_RECORDS,
    LUA_OPTIMIZES,
    LUA_ASSEMBLES,
};

/* A link is the address after a Lua caller's call, or else a distance to the base before. */
enum lua_link {
    CALLED_BY_LUA,
    CALLED_BY_C,
    CALLED_AS_METAMETHOD, /* or by anything else that has a continuation */
    CALLED_WITH_VARARGS,  /* the frame before is the same call's */
    CALLED_BY_PCALL = 6,
};

static inline enum lua_link link_kind(uint64_t link)
{
    return (link & CALLED_BY_PCALL) == CALLED_BY_PCALL ? CALLED_BY_PCALL : link & 3;
}

static inline uint64_t link_distance(uint64_t link)
{
    return link & -(uint64_t)SLOT_SIZE;
}
