/*
 * The emulator describes each module that it loads, and its own shared code, to a plug-in for GDB.
 * The descriptions are in GDB's list of JIT objects, in a format of their own.
 */
#pragma once

#include "base/cursor.h"
#include "code/code.h"
#include "jit/registry.h"

enum {
    BEAM_REGISTERED = 1,
    BEAM_UNREGISTERED = 2,
};

struct beam_descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct beam_entry {
    uint64_t next, previous, description, size;
};

enum beam_kind {
    BEAM_FUNCTION,
    BEAM_STUB,      /* the emulator's, which works on the frame of the function that called it */
    BEAM_SCHEDULER, /* its loop */
    BEAM_EXIT,      /* it takes a process apart */
    BEAM_FIRST,     /* the same, and the first frame of every process */
};

/* Its addresses count from the start of the module. */
struct beam_function {
    struct range range;
    uint64_t entry; /* of the body, after the function's description and its patchable prologue */
    enum beam_kind kind;
    const char *symbol;
    struct cursor lines;
    GArray *depths; /* the sampling thread's, once it has needed them (frames.h) */
};

/* For an emulator without the symbol: the list's head among its data, or 0 while that is empty. */
uint64_t beam_hunt_descriptor(const struct process *process, struct range data);

/* Reads only the start of a description, since most modules never run. NULL if it is of none. */
struct code *beam_code_new(const struct process *process, const struct registration *entry,
                           struct crossing *crossing);

/* Whether the description is that of the emulator, and says that frames have frame pointers. */
bool beam_announces_frame_pointers(const struct process *process, const struct registration *entry);

/* At an address in the process. NULL if there is none, or the module has gone unread. */
struct beam_function *beam_function_at(struct code *code, const struct process *process,
                                       uint64_t address);

/* The scheduler's loop in the process, if this is the emulator's shared code. Otherwise empty. */
struct range beam_scheduler_in(const struct code *code);
