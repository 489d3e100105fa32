/* The tasks of a process that runs on: what a source's `list_tasks` has to work with. */
#pragma once

#include "code/source.h"
#include "code/stack.h"
#include "process/steady_reader.h"
#include "profile/task_group.h"

/* The states that runtimes have in common. */
#define TASK_RUNNING "on a thread"
#define TASK_RUNNABLE "ready to run"
#define TASK_UNSTARTED "not started"

enum {
    MAX_TASKS = 1 << 24,
    MAX_TASK_TEXT = 160,
};

/* Empty at first. */
struct task {
    char name[MAX_TASK_TEXT];
    char state[MAX_TASK_TEXT];  /* by which, with their frames, tasks are grouped */
    char detail[MAX_TASK_TEXT]; /* the very object that it waits on */
    struct walk *walk;
};

#define TASK_SAY(text, ...) g_snprintf(text, MAX_TASK_TEXT, __VA_ARGS__)

struct task_kind {
    const char *noun;
    /* False if there is no task there, or it has ended. What may change is read by steady_read().
     */
    bool (*read)(void *context, uint64_t address, struct task *task);
};

/* A thread as it was last unwound. */
struct seen_thread {
    struct registers registers;
    struct stack *stack;
};

struct code_map;
struct task_list;

/* Asks each source. `threads` has struct seen_thread. Returns an array of struct task_group. */
GArray *task_list_gather(struct code_map *map, const GArray *threads);

struct steady_reader *task_list_reader(const struct task_list *list);

/* The mapped file whose path has this part, or NULL. */
struct code *task_list_library(const struct task_list *list, const char *part);

/* Reads a task until it is seen to stand still, and counts it. False if there was none. */
bool task_list_add(struct task_list *list, const struct task_kind *kind, void *context,
                   uint64_t address);

/* Neighbours in memory are quicker to read together. */
void task_addresses_sort(GArray *addresses);

/* Adds each of an array of addresses, which it sorts. One that is repeated counts once. */
void task_list_add_all(struct task_list *list, const struct task_kind *kind, void *context,
                       GArray *addresses);

/* For `read`: fills in the task's walk. Unless `has_called`, the pc is no return address. */
void task_list_unwind(struct task_list *list, const struct registers *registers, bool has_called,
                      struct stack_window *stack);

/* The same for a task that waits without leaving its thread. It may get no frames. */
void task_list_unwind_thread(struct task_list *list, struct range stack);
