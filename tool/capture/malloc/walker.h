/* Unwinds a thread that is waiting in the preloaded library. */
#pragma once

#include "alloc/channel.h"
#include "capture/sink.h"
#include "process/live_stack.h"

struct walker {
    struct stack_window noting; /* shows one word at a time, and notes which */
    struct witnesses witnesses; /* of the last walk */
    struct live_stack live;
};

/*
 * The stack ends at the function that the program called. `is_plain` says whether the process has
 * only native code that stays as it is, as far as is known, and is brought up to date.
 */
struct stack *walker_unwind(struct walker *walker, struct sink *sink, struct process thread,
                            enum entry entry, struct position position, bool *is_plain);

/* For a thread that did not wait. */
struct stack *walker_unknown_stack(enum entry entry);

/* What kind of memory an entry gives. */
const char *entry_type(enum entry entry);
