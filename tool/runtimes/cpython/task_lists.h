/* Since 3.14, asyncio's tasks in C are linked into a list of their thread's. */
#pragma once

#include "code/task_list.h"
#include "runtimes/cpython/layout.h"

/* Appends the address of each task of an interpreter. False if they could not all be found. */
bool cpython_find_linked_tasks(struct source *source, const struct cpython_layout *layout,
                               struct task_list *list, uint64_t interpreter, GArray *tasks);
