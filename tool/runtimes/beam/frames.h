/* What the JIT's registers and instructions say of a process's stack. One file per architecture. */
#pragma once

#include "base/range.h"
#include "process/process.h"
#include "unwind/frame.h"

/* Offsets in the emulator's structure for an Erlang process. */
struct beam_fields {
    uint16_t stack_top, resume_at;
    uint16_t stack_end; /* which is its heap's too, and follows the heap's start */
};

/* Finds the first two in the scheduler's loop. False unless it switches stacks. */
bool beam_find_fields(const struct process *process, struct range scheduler,
                      struct beam_fields *fields);

/* The variable that a function begins by loading, or 0. */
uint64_t beam_find_variable(const struct process *process, uint64_t function);

/* How far below its return address the stack pointer is, in some of a function's instructions. */
struct beam_depth {
    struct range range;
    int64_t bytes; /* negative once that has been dropped */
};

/* A sorted array, which leaves out what only an exception leads to. NULL if it is unreadable. */
GArray *beam_find_depths(const struct process *process, struct range body);

/* Where generated code keeps the top of the process's stack. */
enum beam_keeper {
    KEEPER_UNKNOWN,
    KEEPER_SP,
    KEEPER_REGISTER, /* while it is on the scheduler's stack, to call C */
    KEEPER_PROCESS,  /* the same, if C may look at the stack or move it */
};

enum outcome beam_is_on_scheduler_stack(const struct frame_state *frame, bool *answer);

/* For an instruction that runs on the scheduler's stack. */
enum beam_keeper beam_find_keeper(const struct process *process, uint64_t pc);

/* The stack's top, or else the process that has it. */
enum outcome beam_ask_keeper(const struct frame_state *frame, enum beam_keeper keeper,
                             uint64_t *value);
