/* A source tells of generated code: one of a process's registries, or a runtime's own tables. */
#pragma once

#include "code/range_map.h"
#include "unwind/recipe.h"
#include "unwind/walk.h"

struct allocator;
struct source_type;
struct task_list;

struct source {
    const struct source_type *type;
    struct range_map map;
    struct code *library; /* in which it was found; it is closed when that is unloaded */
    bool supersedes_rest; /* the sources after it have nothing to add, for now */
    bool keeps_code;      /* it seldom frees any, so a copy can be unwound at leisure */
    bool has_new_recipe;  /* it would now answer `add_recipe` differently */
};

/* Sources are asked in this order, which is that of how much they tell. */
enum source_rank {
    RANK_OWN_FRAMES,  /* a runtime that walks or weaves in its frames, or only watches */
    RANK_OBJECTS,     /* names, lines and rules */
    RANK_OWN_OBJECTS, /* the same, in a runtime's private tables */
    RANK_LOG,         /* names, and perhaps more */
    RANK_TABLES,      /* rules */
    RANK_OWN_RULES,   /* a runtime's, where there are no others */
    RANK_LAST,        /* nothing of code */
};

/* What is known of a thread whose name is wanted. It may be running, or have ended. */
struct thread_clues {
    struct process thread;
    uint64_t sp; /* at its last sample */
    const char *kernel_name;
    bool has_process_name; /* so that nobody is likely to have chosen it */
};

struct source_type {
    size_t size; /* of its state, which starts with a struct source and is zeroed */
    enum source_rank rank;

    /* Called for each library and program. False if this source is not in it. */
    bool (*open)(struct source *source);

    /* Optional, and cheap: whether a file has generated code built in, before any is mapped. */
    bool (*embeds_code)(struct module *library);

    /* Before a sample: takes note of changes, and must be quick when there are none. Optional. */
    void (*poll)(struct source *source);

    /* Its map has nothing at this address: looks harder. Optional. */
    void (*search)(struct source *source, uint64_t address);

    /* Optional. */
    void (*close)(struct source *source);

    /*
     * Optional, for an interpreter: puts its own frames, made by source_frame(), among or in place
     * of the native ones. It may cut the walk and set its outcome. Any runtime may set its task.
     */
    void (*weave)(struct source *source, const struct snapshot *snapshot, struct walk *walk);

    /* Optional, for an interpreter: says what a copy must take in for `weave`, besides the stack.
     */
    void (*add_recipe)(const struct source *source, struct recipe *recipe);

    /* Optional: the same for a process of which nothing is known yet. Cheap to follow in any. */
    void (*guess_recipe)(struct recipe *recipe);

    /* Optional, after any poll: applies the changes that are no later than the context's `time`. */
    void (*advance)(struct source *source);

    /*
     * Optional, for a runtime that knows the frames of code without a table, whoever names it. It
     * sets the site's rule. If it returns true no rule is inferred, even if it gave none.
     */
    bool (*unwind)(struct source *source, struct code_site *site, const struct code_reader *reader);

    /* Optional: the runtime's own name for a thread. NULL unless it is certain, and says more. */
    char *(*name_thread)(struct source *source, const struct thread_clues *clues);

    /* Optional: adds its tasks (task_list.h), or gives a notice of why it cannot. */
    void (*list_tasks)(struct source *source, struct task_list *list);

    /* Optional, and quick: the size of the runtime's heap in bytes, or 0 if it cannot say now. */
    uint64_t (*heap_size)(struct source *source);

    const struct allocator *allocator; /* optional */

    /* Some of its library's tables are wrong, so `unwind` is asked about all that is in there. */
    bool doubts_tables;

    /* It is in no one library, so it is opened once, with the first. */
    bool is_process_wide;

    /* Look for it in every process, not only in those with generated code. `open` must be cheap. */
    bool is_interpreter;
};

static inline const struct process *source_process(const struct source *source)
{
    return &source->map.context->process;
}

/* The source that has told of some code and still holds it, or NULL. */
static inline struct source *code_source(const struct code *code)
{
    return code->map ? code->map->source : NULL;
}

/* Where a symbol of the source's library is in the process, or 0. */
uint64_t source_symbol(const struct source *source, const char *name);

/* What a function that the library imports has been bound to, or 0. */
uint64_t source_import(const struct source *source, const char *name);

/* Where a section of the source's library is in the process. Empty if it has none. */
struct range source_section(const struct source *source, const char *name);

/* A frame at an address of the runtime's choosing in a module of its own. It lasts for one walk. */
struct site *source_frame(struct source *source, struct module *module, uint64_t address);

/* Tells the user something, once, in the summary. */
void source_notice(struct source *source, const char *format, ...) G_GNUC_PRINTF(2, 3);
