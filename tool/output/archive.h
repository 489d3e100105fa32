/*
 * The files of a recording: one, or with --every, one for each period, of which the newest are
 * kept. The sampling thread makes the first; after that it is the writing thread's, until the end.
 */
#pragma once

#include "output/destination.h"
#include "output/push/pusher.h"
#include "profile/writer.h"

/* Is given a descriptor of each finished file, or -1, on the writing thread. */
struct file_consumer {
    void (*take)(void *context, int fd);
    void *context;
};

struct archive_options {
    const char *path; /* NULL for files that stay in memory */
    uint64_t period;  /* 0 for a single file */
    unsigned keep;
    bool counts_earlier;             /* files of earlier runs count towards `keep`, and so go */
    Pusher *pusher;                  /* or NULL */
    struct file_consumer consumer;   /* optional */
    struct destination *destination; /* of a single file, open; a series has only the path */
};

struct archive;

struct archive *archive_new(const struct archive_options *options);
void archive_free(struct archive *self);

/* Whether there is a file for each period. A failure to write one is then no reason to stop. */
bool archive_is_series(const struct archive *self);

/* With more files open than this, the oldest is closed without the rest of its lines. */
unsigned archive_open_limit(const struct archive *self);

/* Begins a file that nobody can see yet. Returns its descriptor, or -1; close it in either case. */
int archive_open(struct archive *self, GError **error);

/* Gives the newest file its name, once it has enough in it to be opened. */
bool archive_put_in_place(struct archive *self, GError **error);

/* Words a failure to write the newest file. Returns false. */
bool archive_fail(const struct archive *self, int failure, GError **error);

/* Ends the oldest file that is open. `failure` is 0, or the errno value that cut it short. */
void archive_close(struct archive *self, int failure, struct unwritten unwritten);

/* For any thread: what closed files have lacked, since it was last asked. */
struct unwritten archive_take_losses(struct archive *self);

/* The path of the last file that has been kept, or NULL. */
const char *archive_newest(const struct archive *self);

/* A line about a series' files. */
char *archive_summarize(const struct archive *self);
