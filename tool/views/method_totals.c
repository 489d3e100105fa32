#include "views/method_totals.h"

#include "views/numbering.h"
#include "views/totals.h"

struct counter {
    struct method_total counts;
    uint32_t last_stack; /* plus one, since recursion must not count twice */
};

static int compare_counters(const void *left, const void *right)
{
    const struct method_total *one = left, *other = right;
    return compare_descending(one->total, other->total) ?: strcmp(one->signature, other->signature);
}

static void sort_methods(void *name G_GNUC_UNUSED, void *methods, void *context G_GNUC_UNUSED)
{
    g_array_sort(methods, compare_counters);
}

/* Each frame's counter, as an index plus one, or 0 if it has no signature. */
static uint32_t *number_frames(const Profile *profile, Numbering *keys, GArray *counters)
{
    g_autoptr(Numbering) signatures = numbering_new();
    uint32_t *numbers = g_new0(uint32_t, profile->frames->len);
    for (guint i = 0; i < profile->frames->len; i++) {
        const struct frame *frame = PROFILE_AT(profile, frames, frame, i);
        if (!frame->method)
            continue;
        uint32_t signature = number_of(signatures, GPOINTER_TO_SIZE(frame->method));
        if (numbering_add(keys, pair_of(frame->function, signature), &numbers[i]))
            g_array_append_val(counters, ((struct counter){{frame->method}}));
        numbers[i]++;
    }
    return numbers;
}

GHashTable *method_totals(const Profile *profile)
{
    g_autoptr(Numbering) keys = numbering_new();
    g_autoptr(GArray) counters = g_array_new(FALSE, FALSE, sizeof(struct counter));
    g_autofree uint32_t *numbers = number_frames(profile, keys, counters);
    g_autoptr(GArray) stacks = stack_totals(profile, false);
    for (guint i = 0; i < stacks->len; i++) {
        const struct stack_total *row = &g_array_index(stacks, struct stack_total, i);
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, row->stack);
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            if (!numbers[stack->frames[depth]])
                continue;
            struct counter *counter =
                &g_array_index(counters, struct counter, numbers[stack->frames[depth]] - 1);
            counter->counts.self += depth + 1 == stack->depth ? row->weight : 0;
            counter->counts.total += counter->last_stack == i + 1 ? 0 : row->weight;
            counter->last_stack = i + 1;
        }
    }
    GHashTable *by_name = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < counters->len; i++) {
        const struct method_total *counts = &g_array_index(counters, struct counter, i).counts;
        const char *name =
            PROFILE_AT(profile, functions, function, first_of(key_of(keys, i)))->name;
        GArray *methods = g_hash_table_lookup(by_name, name);
        if (counts->total > 0 && !methods)
            g_hash_table_insert(by_name, (void *)name,
                                methods = g_array_new(FALSE, FALSE, sizeof *counts));
        if (counts->total > 0)
            g_array_append_vals(methods, counts, 1);
    }
    g_hash_table_foreach(by_name, sort_methods, NULL);
    return by_name;
}
