/* The tasks of asyncio, with the coroutines that each is awaiting. */
#pragma once

#include "code/task_list.h"
#include "runtimes/cpython/layout.h"

void cpython_list_tasks(struct source *source, const struct cpython_layout *layout,
                        struct task_list *list);
