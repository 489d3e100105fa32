/*
 * Reads a structure of a process that runs on, and then tells whether it stood still meanwhile.
 * Reads come from a cache of pages, so that small neighbours cost one system call between them.
 */
#pragma once

#include "base/range.h"
#include "process/process.h"
#include "unwind/snapshot.h"

struct steady_reader;

struct steady_reader *steady_new(struct process process);
void steady_free(struct steady_reader *self);

/* Starts on another structure. */
void steady_begin(struct steady_reader *self);

/* For bytes that `steady_holds` must find unchanged. The word is 0 if it cannot be read. */
bool steady_read(struct steady_reader *self, uint64_t address, void *bytes, size_t size);
uint64_t steady_word(struct steady_reader *self, uint64_t address);

/* For those that never change, or only lead to a guess. */
bool steady_peek(struct steady_reader *self, uint64_t address, void *bytes, size_t size);
uint64_t steady_peek_word(struct steady_reader *self, uint64_t address);

/* A stack whose words are read as by `steady_read`, from `kept_at` on. It lasts until the next. */
struct stack_window *steady_stack(struct steady_reader *self, struct range stack, uint64_t kept_at);

/* Reads it all again from the process, so many times. Empties the cache if anything differs. */
bool steady_holds(struct steady_reader *self, unsigned times);

void steady_empty_cache(struct steady_reader *self);
