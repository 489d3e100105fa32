/*
 * A recording, loaded. Things refer to each other by their index in the profile's arrays, and every
 * string is printable UTF-8 that the profile owns.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/format.h"
#include "profile/frame.h"
#include "runtimes/terms.h"

#define DEFAULT_RECORDING "unspool.fxt"

struct profile_module {
    const char *path;
    const char *build_id; /* in hex; empty if it has none */
};

/*
 * One for all its tiers, methods and inlined copies (identity.h). The module and kind are those of
 * its hottest frame.
 */
struct function {
    const char *name; /* bare, or qualified if another has the same bare name; never another's */
    uint32_t module;
    enum frame_kind kind : 8;
    bool has_other_modules;
    enum origin origin : 8;
    enum role role : 8;
    bool is_own; /* the user's, or what stands in (own_code.h) */
    const char *bare_name, *qualified_name;
    const char *file;   /* NULL if unknown */
    uint32_t container; /* itself; or, for a macro's expansion, the function that it is a part of */
    uint32_t whole;     /* to which its own time is charged: the container, if that is the user's */
};

/* A place in a function. An address has one, and one more for each call inlined there. */
struct frame {
    uint32_t function, module;
    uint64_t address; /* in the module */
    const char *file; /* NULL if unknown */
    uint32_t line;
    bool inlined;
    enum frame_kind kind : 8; /* one function may be interpreted here and compiled there */
    enum frame_tier tier : 8;
    const char *method; /* which method, overload or specialisation, as its signature; or NULL */
};

struct profile_stack {
    uint32_t *frames; /* outermost first, starting with a marker if it is incomplete */
    uint32_t depth;   /* at least 1 */
    bool inferred;
    enum activity activity : 8;  /* of all its samples, so equal frames may make several stacks */
    enum wait_kind wait : 8;     /* likewise, if they wait */
    bool is_idle, is_event_loop; /* as its runtime's frames say of such a wait */
    const char *incomplete;      /* why, or NULL if it is whole */
};

struct thread {
    uint64_t pid, tid;
    const char *name, *process_name; /* empty if unknown */
};

/* What is counted. */
enum measure {
    MEASURE_TIME,
    MEASURE_ALLOCATED,
    MEASURE_LIVE, /* what has been allocated, and not released by the profile's end */
    MEASURE_COUNT
};

struct profile_sample {
    uint64_t time;
    uint32_t thread, stack;
    uint64_t task;   /* which of its process's tasks was running, or 0 */
    uint64_t weight; /* periods of time, nearly always 1 (runs.h); or bytes. Never 0 */
};

struct profile_allocation {
    struct profile_sample sample;
    uint64_t size;     /* of the object that was seen, or 0 */
    const char *type;  /* or NULL */
    uint64_t block;    /* 0 if its release was not watched */
    uint64_t released; /* when, or NEVER */
    bool is_carried;   /* from an earlier period (carry.h), and so only live */
};

struct release {
    uint64_t block, time;
};

enum span_ending {
    SPAN_FINISHED,
    SPAN_END_LOST,   /* `end` is when the loss was noted */
    SPAN_UNFINISHED, /* `end` is that of the recording */
};

struct span {
    uint64_t start, end;
    uint64_t self; /* its time, less that of the spans directly inside it */
    const char *name;
    uint64_t task;   /* in which it began (tasks.h), or 0 */
    uint32_t thread; /* on which it began */
    enum span_ending ending : 8;
    bool is_async;     /* it may overlap others, and so is inside none */
    bool follows_task; /* what others do meanwhile is not inside it */
};

struct instant {
    uint64_t time;
    const char *name;
    uint32_t thread;
    uint64_t task; /* or 0 */
};

struct memory_reading {
    uint64_t time, bytes;
    uint32_t pid;
    enum memory_series series;
    const char *process_name; /* empty if unknown */
};

struct loss {
    const char *reason;
    uint64_t count;
};

typedef struct profile {
    const char *engine, *command; /* empty in a trace that `record` did not write */
    unsigned frequency;
    bool wall, marks_waits;
    uint64_t start_time, end_time;
    uint64_t epoch; /* added to a time, it gives nanoseconds since 1970; 0 if unknown */

    GArray *modules, *functions, *frames, *stacks, *threads, *losses;
    GArray *samples, *instants; /* in order of time */
    GArray *spans;              /* in order of their starts, outer before inner */
    GArray *memory;             /* readings, in order of time */
    uint64_t unplaced_peak;     /* resident in some process, at some time; or 0 */
    GPtrArray *notices;         /* what the recorder said that it could not do */
    GStringChunk *strings;

    /* `samples` are those of this measure, and are made from the rest (measure.h). */
    enum measure measure;
    GArray *time_samples, *allocations; /* in order of time */
    GArray *releases;                   /* in order of their blocks */
    uint64_t alloc_interval;            /* 0 if allocations were not asked for */
    bool has_allocations, has_blocks;   /* before any filter */

    bool has_weighted_time; /* some sample stands for several periods */
    bool own_stands_in;     /* no code is the user's, so the application's is marked as own */

    char *warning; /* why the file could be read only in part, or NULL */
    char *filter;  /* the options that chose this part of the recording, or NULL */
} Profile;

#define PROFILE_AT(profile, array, type, index) \
    (&g_array_index((profile)->array, struct type, index))

Profile *profile_new(void);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* A printable copy that the profile owns. Equal texts give the same pointer. */
const char *profile_string(Profile *profile, const void *text, size_t size);

Profile *profile_load(const char *path, GError **error);

/* Closes the descriptor. */
Profile *profile_load_descriptor(int fd, GError **error);

/* Leaves out spans and instants, which can take far more memory. */
Profile *profile_load_samples(const char *path, GError **error);

static inline bool profile_is_empty(const Profile *profile)
{
    return profile->samples->len == 0 && profile->spans->len == 0 && profile->instants->len == 0;
}

/* Of all its samples. */
uint64_t profile_weight(const Profile *profile);

/* How many samples the user is told that it is: one for each period, or for each allocation. */
static inline uint64_t profile_count_of(const Profile *profile, const struct profile_sample *sample)
{
    return profile->measure == MEASURE_TIME ? sample->weight : 1;
}

static inline uint64_t profile_count(const Profile *profile)
{
    return profile->measure == MEASURE_TIME ? profile_weight(profile) : profile->samples->len;
}

/* In nanoseconds since 1970, or 0 if it is unknown. */
static inline uint64_t profile_date(const Profile *profile, uint64_t time)
{
    return profile->epoch ? profile->epoch + time : 0;
}

/* For sorting: earlier times and smaller numbers first. */
static inline int compare_ascending(uint64_t one, uint64_t other)
{
    return (one > other) - (one < other);
}

/* For an array of times, or of structures that start with one. Equal times keep their order. */
void sort_by_time(GArray *array);

static inline const struct function *profile_function_of(const Profile *profile, uint32_t frame)
{
    return PROFILE_AT(profile, functions, function,
                      PROFILE_AT(profile, frames, frame, frame)->function);
}

/* The innermost frame that is the user's, which its samples are charged to; or NULL. */
static inline const struct frame *profile_own_frame(const Profile *profile,
                                                    const struct profile_stack *stack)
{
    for (uint32_t depth = stack->depth; depth-- > 0;)
        if (profile_function_of(profile, stack->frames[depth])->is_own)
            return PROFILE_AT(profile, frames, frame, stack->frames[depth]);
    return NULL;
}
