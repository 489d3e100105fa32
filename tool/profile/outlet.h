/* The FXT writer of a recording, which several threads take turns at. */
#pragma once

#include <errno.h>

#include "profile/open_spans.h"

#define READER_STALLED EAGAIN /* as a failure to write */

struct outlet;

/* Does not take the descriptor. */
struct outlet *outlet_new(int fd);
void outlet_free(struct outlet *outlet);

/* How long a write waits for the reader of a pipe or socket to take something. */
enum patience {
    PATIENCE_SOME, /* at first: a few seconds */
    PATIENCE_ENDLESS,
    PATIENCE_NONE,
};

/* For any thread, without taking the outlet. It also applies to a write that is waiting. */
void outlet_set_patience(struct outlet *outlet, enum patience patience);

/* Before any event, if other files are to follow. */
void outlet_expect_more_files(struct outlet *outlet);

/*
 * Turns to a file that begins at `time`, with the threads' names and open spans. Returns another
 * outlet, for the file that it has left.
 */
struct outlet *outlet_move_on(struct outlet *outlet, int fd, uint64_t time, thread_test *exists);

/* A thread that waits is next, however soon the one that releases comes back. */
usp_fxt_writer *outlet_take(struct outlet *outlet);
void outlet_release(struct outlet *outlet);

/* A name replaces one from the same origin or an earlier one in this list. */
enum name_origin {
    NAME_GUESSED,
    NAME_FROM_SYSTEM,
    NAME_FROM_PROGRAM,
};

/* These are for the thread that has taken the outlet, and until it releases it. */

usp_fxt_writer *outlet_writer(const struct outlet *outlet);

/* Returns 0, or the errno value of the first write that failed. Nothing is written after that. */
int outlet_flush(struct outlet *outlet);

/* The events and scheduling records that such a failure has kept out of the file. */
uint64_t outlet_unwritten_events(const struct outlet *outlet);

/* As usp_fxt_write(), for what may begin or end a span. */
int outlet_write_event(struct outlet *outlet, const usp_fxt_record *event);

/* The system's name for a main thread also names its process. */
void outlet_name_thread(struct outlet *outlet, uint64_t pid, uint64_t tid, const char *name,
                        enum name_origin origin);
