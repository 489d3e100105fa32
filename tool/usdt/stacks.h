/* The stack at a static probe's hit, as the text of an argument. */
#pragma once

#include "code/stack.h"

struct stack_folder;

struct stack_folder *stack_folder_new(void);
void stack_folder_free(struct stack_folder *self);

/* Outermost first, with semicolons between. It lasts until the next call. */
const char *stack_folder_fold(struct stack_folder *self, struct stack *stack);
