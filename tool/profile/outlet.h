/* The FXT writer of a recording, which several threads take turns at. */
#pragma once

#include <unspool/fxt.h>

struct outlet;

/* Does not take the descriptor. */
struct outlet *outlet_new(int fd);
void outlet_free(struct outlet *outlet);

/* A thread that waits is next, however soon the one that releases comes back. */
usp_fxt_writer *outlet_take(struct outlet *outlet);
void outlet_release(struct outlet *outlet);

/* A name replaces one from the same origin or an earlier one in this list. */
enum name_origin {
    NAME_GUESSED,
    NAME_FROM_SYSTEM,
    NAME_FROM_PROGRAM,
};

/* These two are for the thread that has taken the outlet. */

usp_fxt_writer *outlet_writer(const struct outlet *outlet);

/* The system's name for a main thread also names its process. */
void outlet_name_thread(struct outlet *outlet, uint64_t pid, uint64_t tid, const char *name,
                        enum name_origin origin);
