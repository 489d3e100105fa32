/* The FXT writer of a recording, which several threads take turns at. */
#pragma once

#include <errno.h>

#include "profile/open_spans.h"

#define READER_STALLED EAGAIN /* as a failure to write */

struct shared_writer;

/* Does not take the descriptor. */
struct shared_writer *shared_writer_new(int fd);
void shared_writer_free(struct shared_writer *shared_writer);

/* How long a write waits for the reader of a pipe or socket to take something. */
enum patience {
    PATIENCE_SOME, /* at first: a few seconds */
    PATIENCE_ENDLESS,
    PATIENCE_NONE,
};

/* For any thread, without taking the shared writer. It also applies to a write that is waiting. */
void shared_writer_set_patience(struct shared_writer *shared_writer, enum patience patience);

/* Before any event, if other files are to follow. */
void shared_writer_expect_more_files(struct shared_writer *shared_writer);

/*
 * Turns to a file that begins at `time`, with the threads' names and open spans. Returns another
 * shared writer, for the file that it has left.
 */
struct shared_writer *shared_writer_move_on(struct shared_writer *shared_writer, int fd,
                                            uint64_t time, thread_test *exists);

/* A thread that waits is next, however soon the one that releases comes back. */
usp_fxt_writer *shared_writer_take(struct shared_writer *shared_writer);
void shared_writer_release(struct shared_writer *shared_writer);

/* A name replaces one from the same origin or an earlier one in this list. */
enum name_origin {
    NAME_GUESSED,
    NAME_FROM_SYSTEM,
    NAME_FROM_PROGRAM,
};

/* These are for the thread that has taken the shared writer, and until it releases it. */

usp_fxt_writer *shared_writer_writer(const struct shared_writer *shared_writer);

/* Returns 0, or the errno value of the first write that failed. Nothing is written after that. */
int shared_writer_flush(struct shared_writer *shared_writer);

/* The events and scheduling records that such a failure has kept out of the file. */
uint64_t shared_writer_unwritten_events(const struct shared_writer *shared_writer);

/* As usp_fxt_write(), for what may begin or end a span. */
int shared_writer_write_event(struct shared_writer *shared_writer, const usp_fxt_record *event);

/* Writes the recorder's own events, whose loss is not counted with that of the program's. */
void shared_writer_write_own(struct shared_writer *shared_writer, const usp_fxt_record *events,
                             size_t count);

/* The system's name for a main thread also names its process. */
void shared_writer_name_thread(struct shared_writer *shared_writer, uint64_t pid, uint64_t tid,
                               const char *name, enum name_origin origin);
