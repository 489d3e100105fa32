/* Julia's tasks, with their stacks. */
#pragma once

#include "code/task_list.h"

void julia_list_tasks(struct source *source, struct task_list *list);
