/*
 * Names frames and writes the recording, away from the thread that samples.
 *
 *   sampling thread  --notes-->  writing thread  --addresses-->  slow thread
 *                                symbols, the file  <--lines--   DWARF, debuginfod
 *
 * Reading DWARF can take seconds, so lines are added to the file after the samples that use them.
 * A file that another has followed therefore stays open until the slow thread has caught up.
 */
#pragma once

#include "capture/sink.h"
#include "profile/writer.h"
#include "record/archive.h"

enum note_type {
    NOTE_SAMPLE,
    NOTE_THREAD_NAME,
    NOTE_FACTS,
    NOTE_NEXT_FILE,

    /* These pass between the writing thread and the slow one. */
    NOTE_LINES,
    NOTE_NO_MORE_LINES, /* for the file whose number is the note's id */
};

/* A note owns what it points to. */
struct note {
    enum note_type type;
    uint32_t id;
    int bytes; /* that it keeps in memory while it waits; scribe_add() sets this */
    union {
        struct {
            struct module *module;
            uint32_t module_id, file;
            uint64_t address;
            char *name; /* from the symbols, or NULL */
            GArray *lines;
        } place;
        struct sample sample;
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

struct scribe;

/* Takes the writer, which it uses from its own thread, as it does the archive, if there is one. */
struct scribe *scribe_new(struct recording_writer *writer, struct archive *archive);

void scribe_add(struct scribe *scribe, struct note note);

/* Whether so many notes are waiting, as behind a disk that hangs, that no more should be added. */
bool scribe_is_swamped(const struct scribe *scribe);

/* Passes on the notes so far. Returns 0, or the errno value of a failure that ends all writing. */
int scribe_send(struct scribe *scribe);

/* After the last note: waits a while for the lines. True once there are no more to come. */
bool scribe_wait(struct scribe *scribe, uint64_t nanoseconds);

/* Ends the file with these facts, and without the lines still to come. Returns as scribe_send(). */
int scribe_finish(struct scribe *scribe, json_t *facts);
