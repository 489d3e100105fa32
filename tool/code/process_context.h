/* What all the sources and maps of one process share. */
#pragma once

#include "code/code.h"

struct announced;

enum {
    POLLS_TO_SETTLE = 16,
    POLLS_TO_SETTLE_AGAIN = 1024, /* for code that has come back after too short a stay */
    REMEMBERED_STAYS = 64,
    MAX_FOREBEARS = 4,
};

/* A process from which another was forked, and which may have gone since. */
struct forebear {
    pid_t pid;
    uint64_t known_since;
};

struct process_context {
    struct process process;
    struct sites *sites;
    GData **common;   /* to all processes */
    GPtrArray *woven; /* each code_site that runtimes have added to the last walk, then spares */
    guint woven_count;
    GPtrArray *notices; /* strings for the user, which whoever shows them takes away */
    uint64_t polls;     /* how often the sources have been polled */
    bool has_lost_code; /* some JIT code has been seen to go */
    uint32_t short_stays[REMEMBERED_STAYS]; /* digests of code that went before it had settled */

    /* For the files in which JITs announce their code. */
    uint64_t time;           /* of the sample in hand */
    GPtrArray *marked_files; /* the paths of files that are mapped as code, but are not ELF */
    void (*dialect)(struct announced *function); /* how the runtime writes names, or NULL */
    bool has_jit_log;                            /* such a file has been found */
    uint64_t known_since;
    struct forebear forebears[MAX_FOREBEARS]; /* nearest first, if the engine tells of forks */
};

void process_context_init(struct process_context *context, struct process process,
                          struct sites *sites);
void process_context_clear(struct process_context *context);

/* The frames that runtimes have added are no longer in use. */
void process_context_end_walk(struct process_context *context);

void process_context_note_arrival(const struct process_context *context, struct code *code);
void process_context_note_departure(struct process_context *context, const struct code *code);

/* Whether it has been seen so often that it is unlikely to be taking turns with other code. */
static inline bool code_has_settled(const struct code *code, const struct process_context *context)
{
    return context->polls - code->first_poll >=
           (code->is_back ? POLLS_TO_SETTLE_AGAIN : POLLS_TO_SETTLE);
}
