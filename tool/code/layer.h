/* The code that one source knows of, by address. Layers overlap; the code within one does not. */
#pragma once

#include "code/code.h"
#include "unwind/sites.h"

struct announced;

enum {
    POLLS_TO_SETTLE = 16,
    POLLS_TO_SETTLE_AGAIN = 1024, /* for code that has come back after too short a stay */
    REMEMBERED_STAYS = 64,
};

/* What the layers of one process share. */
struct space {
    struct process process;
    struct sites *sites;
    GPtrArray *woven;   /* the struct code_site that interpreters have added to the last walk */
    GPtrArray *notices; /* strings for the user, which whoever shows them takes away */
    uint64_t polls;     /* how often the sources have been asked for news */
    bool has_lost_code; /* some JIT code has been seen to go */
    uint32_t short_stays[REMEMBERED_STAYS]; /* digests of code that went before it had settled */

    /* For the files in which JITs announce their code. */
    uint64_t time;           /* of the sample in hand */
    GPtrArray *marked_files; /* the paths of files that are mapped as code, but are not ELF */
    void (*dialect)(struct announced *function); /* how the runtime writes names, or NULL */
    bool has_journal;                            /* such a file has been found */
};

struct layer {
    struct space *space;
    GTree *pieces;
};

void layer_init(struct layer *layer, struct space *space);
void layer_clear(struct layer *layer);

/* Both forget the cached sites that they outdate. Adding removes whatever it overlaps. */
void layer_add(struct layer *layer, struct code *code);
void layer_remove(struct code *code);

static inline bool code_has_settled(const struct code *code, const struct space *space)
{
    return space->polls - code->first_poll >=
           (code->is_back ? POLLS_TO_SETTLE_AGAIN : POLLS_TO_SETTLE);
}

/* The lowest code that has an address in the range, or NULL. */
struct code *layer_first(const struct layer *layer, uint64_t start, uint64_t end);

static inline struct code *layer_find(const struct layer *layer, uint64_t address)
{
    return layer_first(layer, address, address + 1);
}
