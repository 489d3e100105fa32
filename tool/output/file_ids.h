/* For the writing thread: the ids of one file's modules, frames and stacks. */
#pragma once

#include "code/stack.h"
#include "profile/classifier.h"
#include "profile/writer.h"

struct file_ids;

/* Writes a frame that has just been given an id. Its module has been written. */
typedef enum role frame_handler(void *context, uint32_t id, uint32_t module_id,
                                struct location location);

/* No id holds from one file to the next. */
struct file_ids *file_ids_new(struct recording_writer *writer, frame_handler *write_frame,
                              void *context);
void file_ids_free(struct file_ids *file_ids);

/* The id of a stack, which is written first if it is new to the file; and its roles. */
uint32_t file_ids_stack(struct file_ids *file_ids, struct stack *stack, struct role_search *roles);

/* Lets go of the stacks and modules that nothing else holds, and which so cannot come again. */
void file_ids_forget_unused(struct file_ids *file_ids);
