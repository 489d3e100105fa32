#include "views/totals.h"

#include <string.h>

#include "views/numbering.h"

static int compare_functions(const void *left, const void *right)
{
    const struct function_total *one = left, *other = right;
    int order = compare_descending(one->self, other->self);
    order = order ? order : compare_descending(one->total, other->total);
    return order ? order : strcmp(one->function->name, other->function->name);
}

static int compare_threads(const void *one, const void *other)
{
    return compare_descending(((const struct thread_total *)one)->weight,
                              ((const struct thread_total *)other)->weight);
}

static int compare_losses(const void *one, const void *other)
{
    return compare_descending(((const struct loss *)one)->count,
                              ((const struct loss *)other)->count);
}

uint64_t *add_up_stacks(const Profile *profile, bool only_counts)
{
    uint64_t *by_stack = g_new0(uint64_t, profile->stacks->len);
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        by_stack[sample->stack] += only_counts ? profile_count_of(profile, sample) : sample->weight;
    }
    return by_stack;
}

GArray *add_up_functions(const Profile *profile, const uint64_t *by_stack)
{
    g_autofree struct function_total *all = g_new0(struct function_total, profile->functions->len);
    g_autofree uint32_t *last_stack = g_new0(uint32_t, profile->functions->len);
    for (uint32_t index = 0; index < profile->stacks->len; index++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, index);
        all[function_at(profile, stack, stack->depth - 1)].self += by_stack[index];
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            uint32_t function = function_at(profile, stack, depth);
            all[function].total += last_stack[function] == index + 1 ? 0 : by_stack[index];
            last_stack[function] = index + 1;
        }
    }
    GArray *functions = g_array_new(FALSE, FALSE, sizeof *all);
    for (guint i = 0; i < profile->functions->len; i++) {
        all[i].function = PROFILE_AT(profile, functions, function, i);
        if (all[i].total > 0)
            g_array_append_val(functions, all[i]);
    }
    g_array_sort(functions, compare_functions);
    return functions;
}

/* What is needed of a stack for each of its samples, small enough to stay in the cache. */
struct stack_summary {
    uint32_t leaf : 31;
    bool is_whole : 1;
};

/* `counts` has a zero for each function, and is left so. */
static void add_up_thread(const Profile *profile, const GPtrArray *samples,
                          const struct stack_summary *stacks, uint64_t *counts,
                          struct thread_total *row)
{
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint64_t best = 0;
    for (guint i = 0; i < samples->len; i++) {
        const struct profile_sample *sample = samples->pdata[i];
        struct stack_summary stack = stacks[sample->stack];
        uint32_t leaf = stack.leaf;
        row->samples += profile_count_of(profile, sample);
        row->whole += stack.is_whole ? profile_count_of(profile, sample) : 0;
        row->weight += sample->weight;
        row->whole_weight += stack.is_whole ? sample->weight : 0;
        if (counts[leaf] == 0)
            g_array_append_val(seen, leaf);
        counts[leaf] += sample->weight;
        if (counts[leaf] > best) {
            best = counts[leaf];
            row->hottest = PROFILE_AT(profile, functions, function, leaf);
        }
    }
    for (guint i = 0; i < seen->len; i++)
        counts[g_array_index(seen, uint32_t, i)] = 0;
}

static GArray *add_up_threads(const Profile *profile)
{
    g_autofree struct stack_summary *stacks = g_new(struct stack_summary, profile->stacks->len);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        stacks[i] = (struct stack_summary){function_at(profile, stack, stack->depth - 1),
                                           !stack->incomplete};
    }
    g_autofree uint64_t *counts = g_new0(uint64_t, profile->functions->len);
    g_autoptr(GPtrArray) by_thread = SPLIT_BY_THREAD(profile, samples, profile_sample);
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(struct thread_total));
    for (guint i = 0; i < profile->threads->len; i++) {
        const GPtrArray *samples = by_thread->pdata[i];
        struct thread_total row = {PROFILE_AT(profile, threads, thread, i)};
        add_up_thread(profile, samples, stacks, counts, &row);
        if (row.samples > 0)
            g_array_append_val(threads, row);
    }
    g_array_sort(threads, compare_threads);
    return threads;
}

static GArray *add_up_reasons(const Profile *profile, const uint64_t *by_stack)
{
    GArray *reasons = g_array_new(FALSE, FALSE, sizeof(struct loss));
    g_autoptr(Numbering) numbers = numbering_new();
    for (guint i = 0; i < profile->stacks->len; i++) {
        const char *reason = PROFILE_AT(profile, stacks, profile_stack, i)->incomplete;
        if (!reason || by_stack[i] == 0)
            continue;
        uint32_t number;
        if (numbering_add(numbers, GPOINTER_TO_SIZE(reason), &number))
            g_array_append_val(reasons, ((struct loss){reason}));
        g_array_index(reasons, struct loss, number).count += by_stack[i];
    }
    g_array_sort(reasons, compare_losses);
    return reasons;
}

Totals *totals_new(const Profile *profile)
{
    Totals *totals = g_new(Totals, 1);
    *totals =
        (Totals){.samples = profile_count(profile), .by_stack = add_up_stacks(profile, false)};
    g_autofree uint64_t *counts = add_up_stacks(profile, true);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        totals->whole += stack->incomplete ? 0 : counts[i];
        totals->inferred += stack->inferred ? counts[i] : 0;
        totals->weight += totals->by_stack[i];
        totals->whole_weight += stack->incomplete ? 0 : totals->by_stack[i];
        totals->inferred_weight += stack->inferred ? totals->by_stack[i] : 0;
    }
    totals->functions = add_up_functions(profile, totals->by_stack);
    totals->threads = add_up_threads(profile);
    totals->incomplete = add_up_reasons(profile, counts);
    totals->incomplete_weights = add_up_reasons(profile, totals->by_stack);
    return totals;
}

void totals_free(Totals *totals)
{
    g_free(totals->by_stack);
    g_array_unref(totals->functions);
    g_array_unref(totals->threads);
    g_array_unref(totals->incomplete);
    g_array_unref(totals->incomplete_weights);
    g_free(totals);
}

static int compare_processes(const void *one, const void *other)
{
    return compare_descending(((const struct process_total *)one)->weight,
                              ((const struct process_total *)other)->weight);
}

GArray *process_totals(const Totals *totals)
{
    g_autoptr(Numbering) names = numbering_new();
    g_autoptr(Numbering) pids = numbering_new();
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct process_total));
    for (guint i = 0; i < totals->threads->len; i++) {
        const struct thread_total *own = &g_array_index(totals->threads, struct thread_total, i);
        uint32_t number, unused;
        if (numbering_add(names, GPOINTER_TO_SIZE(own->thread->process_name), &number))
            g_array_append_val(rows, ((struct process_total){own->thread->process_name}));
        struct process_total *row = &g_array_index(rows, struct process_total, number);
        row->weight += own->weight;
        row->count += numbering_add(pids, own->thread->pid, &unused);
    }
    g_array_sort(rows, compare_processes);
    return rows;
}

GArray *stack_totals(const Profile *profile, bool by_thread)
{
    g_autoptr(Numbering) pairs = numbering_new();
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct stack_total));
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        uint32_t thread = by_thread ? sample->thread : 0, row;
        if (numbering_add(pairs, pair_of(thread, sample->stack), &row))
            g_array_append_val(rows, ((struct stack_total){thread, sample->stack}));
        g_array_index(rows, struct stack_total, row).samples += profile_count_of(profile, sample);
        g_array_index(rows, struct stack_total, row).weight += sample->weight;
    }
    return rows;
}

GPtrArray *split_by_thread(const Profile *profile, GArray *items, size_t thread_offset)
{
    GPtrArray *threads = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    while (threads->len < profile->threads->len)
        g_ptr_array_add(threads, g_ptr_array_new());
    size_t size = g_array_get_element_size(items);
    for (size_t i = 0; i < items->len; i++) {
        char *item = items->data + i * size;
        g_ptr_array_add(threads->pdata[*(uint32_t *)(item + thread_offset)], item);
    }
    return threads;
}
