/* One stack from each thread of a running process, now. */
#pragma once

#include "profile/profile.h"

struct task_dump {
    GArray *groups;   /* of struct task_group */
    Profile *profile; /* a sample for each group that has frames, whose tid is its index plus 1 */
};

void task_dump_clear(struct task_dump *tasks);
typedef struct task_dump TaskDump;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TaskDump, task_dump_clear)

/*
 * A profile with a sample for each thread. Fills in `tasks` too, unless that is NULL. Appends to
 * `notices` what the runtimes have to say.
 */
Profile *stack_dump(pid_t id, struct task_dump *tasks, GPtrArray *notices, GError **error);
