/* The frames, names and lines that wait for the next flush. */
#pragma once

#include "profile/deflater.h"
#include "profile/recorded.h"

void module_append(GByteArray *packets, const struct recorded_module *module);

struct symbol_batch;

struct symbol_batch *symbol_batch_new(void);
void symbol_batch_free(struct symbol_batch *self);

/* These return the memory that they have added. */
size_t symbol_batch_add_frame(struct symbol_batch *self, const struct recorded_frame *frame);
size_t symbol_batch_add_lines(struct symbol_batch *self, const struct recorded_module *module,
                              uint64_t address, GArray *lines, bool is_timed);

/* Empties it. The lines are given that time. */
void symbol_batch_write(struct symbol_batch *self, struct deflater *deflater, uint64_t time);
