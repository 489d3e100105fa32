/* For the writing thread: the ids of one file's modules, frames and stacks. */
#pragma once

#include "code/stack.h"
#include "profile/classifier.h"
#include "profile/writer.h"

struct file_ids;

/* A frame's first use, or its first by a sample of time. Its module has been written. */
struct frame_use {
    uint32_t id, module_id;
    struct location location;
    bool is_new, is_timed;
};

typedef enum role frame_handler(void *context, const struct frame_use *use);

/* No id holds from one file to the next. */
struct file_ids *file_ids_new(struct recording_writer *writer, frame_handler *write_frame,
                              void *context);
void file_ids_free(struct file_ids *file_ids);

/* The id of a stack, which is written first if it is new to the file; and its roles. */
uint32_t file_ids_stack(struct file_ids *file_ids, struct stack *stack, bool is_timed,
                        struct role_search *roles);

/* Lets go of the stacks and modules that nothing else holds, and which so cannot come again. */
void file_ids_forget_unused(struct file_ids *file_ids);
