/* The sources that one process has. They are opened and closed as its libraries come and go. */
#pragma once

#include "code/source.h"

struct source_set {
    struct process_context *context;
    const struct source_type *const *types; /* richest first, and ending with NULL */
    GPtrArray *open;                        /* in the same order */

    GPtrArray *unsearched; /* libraries that may hold a source */
    guint unsearched_from; /* those before it have been searched for interpreters alone */
    bool has_generated_code;
    bool may_have_spans;   /* libunspool has been loaded */
    bool is_held;          /* one of them is at work, so none may be closed */
    struct recipe *recipe; /* NULL until it is asked for */
};

void source_set_init(struct source_set *set, struct process_context *context,
                     const struct source_type *const *types);
void source_set_clear(struct source_set *set);

/* Takes note of newly mapped code. A library is searched at the next poll. */
void source_set_consider(struct source_set *set, struct code *mapped);

/* Opens a source of this type, if the library has one that is not yet open. */
void source_set_open(struct source_set *set, const struct source_type *type, struct code *library);

static inline bool source_set_has_new_library(const struct source_set *set)
{
    return set->unsearched->len > set->unsearched_from;
}

/* Asks each source what has changed. */
void source_set_poll(struct source_set *set);

/* The same, but closes none, since a runtime's walker may be the one that asks. */
void source_set_poll_in_walk(struct source_set *set);

/* Brings the sources that know when their code came up to the time of a sample. */
void source_set_advance(struct source_set *set, uint64_t time);

/* Has each runtime add its interpreter's frames, and say which task is running. */
void source_set_weave(struct source_set *set, const struct snapshot *snapshot, struct walk *walk);

/* The first name that a runtime has for the thread, or NULL. */
char *source_set_name_thread(struct source_set *set, const struct thread_clues *clues);

/* The sum of what the runtimes say. */
uint64_t source_set_heap_size(struct source_set *set);

/* What the interpreters need copied with a stack, or NULL. It lasts until the set is next used. */
const struct recipe *source_set_recipe(struct source_set *set);

/* The recipe for a process that may have any of these sources, or none. */
void source_types_guess_recipe(const struct source_type *const *types, struct recipe *recipe);

/* Whether there is generated code that may be gone within milliseconds. */
bool source_set_has_fleeting_code(const struct source_set *set);

/* How many of the open sources are worth asking for code. */
guint source_set_useful(const struct source_set *set);

static inline struct source *source_set_at(const struct source_set *set, guint index)
{
    return set->open->pdata[index];
}
