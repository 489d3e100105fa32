/* For the writing thread: the ids of one file's modules, frames and stacks. */
#pragma once

#include "code/stack.h"
#include "profile/writer.h"

struct catalog;

/* Writes a frame that has just been given an id. Its module has been written. */
typedef void frame_handler(void *context, uint32_t id, struct location location);

/* No id holds from one file to the next. */
struct catalog *catalog_new(struct recording_writer *writer, frame_handler *write_frame,
                            void *context);
void catalog_free(struct catalog *catalog);

/* The id of a stack, which is written first if it is new to the file. */
uint32_t catalog_stack(struct catalog *catalog, struct stack *stack);
