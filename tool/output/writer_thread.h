/*
 * Names frames and writes the recording, away from the thread that samples.
 *
 *   sampling thread  --messages-->  writing thread  --addresses-->  DWARF thread
 *                                symbols, the file  <--lines--   DWARF, debuginfod
 *
 * Reading DWARF can take seconds, so lines are added to the file after the samples that use them.
 * A file that another has followed therefore stays open until the DWARF thread has caught up.
 */
#pragma once

#include "capture/sink.h"
#include "output/archive.h"
#include "profile/writer.h"

enum writer_message_type {
    MESSAGE_SAMPLE,
    MESSAGE_ALLOCATION,
    MESSAGE_RELEASE, /* of an allocation's block, at its time */
    MESSAGE_THREAD_NAME,
    MESSAGE_FACTS,
    MESSAGE_NEXT_FILE,

    /* These pass between the writing thread and the slow one. */
    MESSAGE_LINES,
    MESSAGE_NO_MORE_LINES, /* for the file whose number is the message's id */
};

/* A message owns what it points to. */
struct writer_message {
    enum writer_message_type type;
    uint32_t id;
    int bytes; /* that it keeps in memory while it waits; writer_thread_add() sets this */
    union {
        struct {
            struct module *module;
            uint32_t module_id, file;
            uint64_t address;
            char *name; /* from the symbols, or NULL */
            bool is_timed;
            GArray *lines;
        } place;
        struct sample sample;
        struct allocation allocation;
        struct {
            pid_t pid, tid;
            char *name;
        } thread;
        struct {
            json_t *facts; /* also the first of a next file, */
            uint64_t time; /* which begins then */
        };
    };
};

struct writer_thread;

/* Takes the writer, which it uses from its own thread, as it does the archive, if there is one. */
struct writer_thread *writer_thread_new(struct recording_writer *writer, struct archive *archive);

void writer_thread_add(struct writer_thread *self, struct writer_message message);

/* Whether so many messages are waiting, as behind a disk that hangs, that no more should be added.
 */
bool writer_thread_is_behind(const struct writer_thread *self);

/* Passes on the messages so far. Returns 0, or the errno value of a failure that ends all writing.
 */
int writer_thread_send(struct writer_thread *self);

/* After the last message: waits a while for the lines. True once there are no more to come. */
bool writer_thread_wait(struct writer_thread *self, uint64_t nanoseconds);

/* The next line for the user on why lines are missing, or NULL. */
char *writer_thread_take_notice(struct writer_thread *self);

/* Ends the file with these facts, and without the lines still to come. Returns as
 * writer_thread_send(). */
int writer_thread_finish(struct writer_thread *self, json_t *facts);
