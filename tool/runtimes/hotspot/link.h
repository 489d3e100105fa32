/*
 * How a frame is linked to its caller at one instruction. HotSpot describes only frames that are
 * complete, but a sample may land while one is built or taken down, or in a stub that has none. For
 * those, the instructions are read. One file per architecture.
 */
#pragma once

#include "runtimes/hotspot/blob.h"

/* A register plus an offset, or the word at that address. */
struct spot {
    bool exists, in_memory;
    uint8_t base;
    int32_t offset;
};

struct link {
    struct spot pc, sp, fp; /* the caller's */
    struct spot own_sp;     /* if it exists, what the others take for the stack pointer */
    struct spot method;     /* an interpreted frame's */
    bool has_bytecode;      /* the frame is interpreted and complete */
    bool inferred;
};

struct link link_of_sized_frame(int32_t size);
struct link link_of_interpreted_frame(void);
struct link link_of_call_stub(void);

/* Where the interpreter keeps its bytecode pointer. The second is stale while it runs. */
extern const struct spot current_bytecode;
struct spot saved_bytecode(const struct hotspot_vm *vm);

extern const unsigned direct_call_size;

/* What holds where a stretch of code is entered. */
enum entrance {
    ENTRANCE_CALL,     /* it has just been called */
    ENTRANCE_METHOD,   /* likewise, and it is the interpreter, about to build a frame */
    ENTRANCE_BYTECODE, /* the interpreter's frame is complete */
};

/* Follows the code from its start to the pc. */
bool link_from_entrance(const struct code_reader *reader, struct range code, enum entrance entrance,
                        uint64_t pc, struct link *link);

/* The first point with scopes that compiled code can reach. */
struct next_point {
    uint64_t pc;  /* 0 if it would sooner return */
    bool is_near; /* it is a few instructions away, or in the same loop with no other between */
};

/* Follows a compiled method from the pc to where the state of its frame is certain. */
bool link_of_compiled_code(const struct code_reader *reader, const struct blob *blob, uint64_t pc,
                           struct link *link, struct next_point *next);
