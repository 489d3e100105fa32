/*
 * Names frames and writes the recording, away from the thread that samples.
 *
 *   sampling thread  --notes-->  writing thread  --addresses-->  slow thread
 *                                symbols, the file  <--lines--   DWARF, debuginfod
 *
 * Reading DWARF can take seconds, so lines are added to the file after the samples that use them.
 */
#pragma once

#include "code/module.h"
#include "profile/writer.h"

enum note_type {
    NOTE_MODULE,
    NOTE_FRAME,
    NOTE_STACK,
    NOTE_SAMPLE,
    NOTE_THREAD_NAME,
    NOTE_FACTS,
    NOTE_LINES,
};

/* A note owns what it points to. */
struct note {
    enum note_type type;
    uint32_t id;
    union {
        struct {
            struct module *module;
            uint64_t address;
            char *name; /* of a marker; others are looked up */
            GArray *lines;
        } place;
        struct {
            uint32_t *frames;
            uint32_t depth;
            bool inferred;
        } stack;
        struct recorded_sample sample;
        struct {
            pid_t pid, tid;
            char *name;
        } thread;
        json_t *facts;
    };
};

struct scribe;

/* Takes the writer, which it uses from its own thread. */
struct scribe *scribe_new(struct recording_writer *writer);

void scribe_add(struct scribe *scribe, struct note note);

/* Passes on the notes so far. Returns 0, or the errno value of a write that has failed. */
int scribe_send(struct scribe *scribe);

/* After the last note: waits a while for the lines. True once there are no more to come. */
bool scribe_wait(struct scribe *scribe, uint64_t nanoseconds);

/* Ends the file with these facts, leaving out lines that are still to come. Returns as
 * scribe_send(). */
int scribe_finish(struct scribe *scribe, json_t *facts);
