/*
 * A capture is one thread's registers, and all that a walk of its stack has read of its process.
 * Whoever links this has process_vm_readv() and g_file_get_contents() wrapped, so the real unwinder
 * runs unchanged: on the process while it is captured, and on the capture afterwards.
 */
#pragma once

#include <stdio.h>

#include "code/unwinder.h"

struct capture {
    struct registers registers;
    bool is_main_thread;
    GHashTable *pages; /* by address */
    GHashTable *files; /* of /proc, as GBytes by their last name */
    GArray *reads;     /* of struct range, in order */
};

/*
 * Walks a thread that stands still. Returns the capture, and its stack through `stack`. With no
 * registers, it lists the process's tasks instead, and gives the stack that most of them have.
 */
struct capture *capture_take(struct process thread, struct registers registers,
                             struct stack **stack);

void capture_save(const struct capture *capture, const char *path);
struct capture *capture_load(const char *path);

/* Walks it again, with no process. */
struct stack *capture_replay(struct capture *capture, struct unwinder *unwinder);

/* The byte at an address, or NULL. */
uint8_t *capture_byte(const struct capture *capture, uint64_t address);

/* One line for each function, outermost first: its name, and its line or 0. */
void print_stack(const struct stack *stack, FILE *out);
