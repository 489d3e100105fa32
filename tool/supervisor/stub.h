/* A few instructions of ours for a stopped thread to run, in the unused end of its vdso. */
#pragma once

#include "process/process.h"

/* Position-independent, of at most 128 bytes, and data in this process. */
struct stub {
    const uint8_t *start, *end;
};

/* Returns its address in the thread, or 0. The page becomes a copy, as for a breakpoint. */
uint64_t stub_install(struct stub stub, struct process thread);

/* The place in our own copy that a pc stands for, or NULL. */
const uint8_t *stub_place(struct stub stub, struct process thread, uint64_t pc);

/* Writes below the stack pointer of a thread that we have stopped. */
bool stub_put_data(struct process thread, uint64_t address, const void *bytes, size_t size);
