#include "views/line_totals.h"

#include "views/numbering.h"
#include "views/totals.h"

/* A place that recursion puts in a stack twice counts once in its total. */
struct counter {
    const struct frame *frame; /* the first that was counted */
    uint64_t self, total;
    const struct profile_stack *last_stack;
};

struct counters {
    Numbering *keys;
    GArray *rows;
};

static uint32_t count(struct counters *counters, uint64_t key, const struct counter *visit)
{
    uint32_t number;
    if (numbering_add(counters->keys, key, &number))
        g_array_append_val(counters->rows, ((struct counter){visit->frame}));
    struct counter *counter = &g_array_index(counters->rows, struct counter, number);
    counter->self += visit->self;
    counter->total += counter->last_stack == visit->last_stack ? 0 : visit->total;
    counter->last_stack = visit->last_stack;
    return number;
}

static void count_samples(const Profile *profile, GHashTable *functions, struct counters *listings,
                          struct counters *lines)
{
    g_autoptr(Totals) totals = totals_new(profile);
    g_autoptr(Numbering) files = numbering_new();
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        uint64_t weight = totals->by_stack[i];
        for (uint32_t depth = 0; weight > 0 && depth < stack->depth; depth++) {
            if (!g_hash_table_contains(functions,
                                       profile_function_of(profile, stack->frames[depth])->name))
                continue;
            const struct frame *frame = PROFILE_AT(profile, frames, frame, stack->frames[depth]);
            struct counter visit = {frame, depth + 1 == stack->depth ? weight : 0, weight, stack};
            uint32_t file = number_of(files, GPOINTER_TO_SIZE(frame->file));
            uint32_t listing = count(listings, pair_of(frame->function, file), &visit);
            count(lines, pair_of(listing, frame->line), &visit);
        }
    }
}

static int compare_lines(const void *one, const void *other)
{
    return compare_ascending(((const struct line_total *)one)->line,
                             ((const struct line_total *)other)->line);
}

static int compare_listings(const void *one, const void *other)
{
    return compare_descending(((const struct listing *)one)->total,
                              ((const struct listing *)other)->total);
}

static void clear_listing(void *listing)
{
    g_array_unref(((struct listing *)listing)->lines);
}

GArray *line_totals(const Profile *profile, GHashTable *functions)
{
    g_autoptr(Numbering) listing_keys = numbering_new();
    g_autoptr(Numbering) line_keys = numbering_new();
    g_autoptr(GArray) by_listing = g_array_new(FALSE, FALSE, sizeof(struct counter));
    g_autoptr(GArray) by_line = g_array_new(FALSE, FALSE, sizeof(struct counter));
    count_samples(profile, functions, &(struct counters){listing_keys, by_listing},
                  &(struct counters){line_keys, by_line});

    GArray *listings = g_array_new(FALSE, FALSE, sizeof(struct listing));
    g_array_set_clear_func(listings, clear_listing);
    for (guint i = 0; i < by_listing->len; i++) {
        const struct counter *row = &g_array_index(by_listing, struct counter, i);
        struct listing listing = {
            PROFILE_AT(profile, functions, function, row->frame->function)->name, row->frame->file,
            row->self, row->total, g_array_new(FALSE, FALSE, sizeof(struct line_total))};
        g_array_append_val(listings, listing);
    }
    for (guint i = 0; i < by_line->len; i++) {
        const struct counter *row = &g_array_index(by_line, struct counter, i);
        g_array_append_val(
            g_array_index(listings, struct listing, first_of(key_of(line_keys, i))).lines,
            ((struct line_total){row->frame->line, row->self, row->total}));
    }
    for (guint i = 0; i < listings->len; i++)
        g_array_sort(g_array_index(listings, struct listing, i).lines, compare_lines);
    g_array_sort(listings, compare_listings);
    return listings;
}
