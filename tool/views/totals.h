/* The weights of a profile's samples, added up by stack, function and thread. */
#pragma once

#include "profile/profile.h"

struct function_total {
    const struct function *function;
    uint64_t self, total; /* a recursive function counts once in a sample's total */
};

struct thread_total {
    const struct thread *thread;
    uint64_t samples, whole; /* numbers of samples */
    uint64_t weight, whole_weight;
    const struct function *hottest;
};

typedef struct totals {
    uint64_t samples, whole, inferred; /* numbers of samples */
    uint64_t weight, whole_weight, inferred_weight;
    uint64_t *by_stack;
    GArray *functions;                       /* those with samples, most self time first */
    GArray *threads;                         /* those with samples, busiest first */
    GArray *incomplete, *incomplete_weights; /* of struct loss, largest first */
} Totals;

Totals *totals_new(const Profile *profile);
void totals_free(Totals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Totals, totals_free)

/* For each stack, the weight of its samples; or with `only_counts`, how many they are. */
uint64_t *add_up_stacks(const Profile *profile, bool only_counts);

/* As Totals has them, from either of those. */
GArray *add_up_functions(const Profile *profile, const uint64_t *by_stack);

/* The processes of one name. */
struct process_total {
    const char *name;
    uint64_t weight;
    unsigned count;
};

/* An array of struct process_total, busiest first. */
GArray *process_totals(const Totals *totals);

/* The samples of one thread that have one stack. */
struct stack_total {
    uint32_t thread, stack;
    uint64_t samples, weight;
};

/* An array of struct stack_total. Unless `by_thread`, all samples count as the first thread's. */
GArray *stack_totals(const Profile *profile, bool by_thread);

/* For each thread, an array of pointers to its own samples, spans or instants. */
#define SPLIT_BY_THREAD(profile, array, type) \
    split_by_thread(profile, (profile)->array, offsetof(struct type, thread))
GPtrArray *split_by_thread(const Profile *profile, GArray *items, size_t thread_offset);

static inline uint32_t function_at(const Profile *profile, const struct profile_stack *stack,
                                   uint32_t depth)
{
    return PROFILE_AT(profile, frames, frame, stack->frames[depth])->function;
}

/* For sorting: larger counts first. */
static inline int compare_descending(uint64_t one, uint64_t other)
{
    return compare_ascending(other, one);
}

/* In percent. */
static inline double share(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Half a percent. Less is noise to a reader. */
static inline bool is_worth_a_row(uint64_t part, uint64_t whole)
{
    return part > 0 && part * 200 >= whole;
}
