#include "views/totals.h"

#include <string.h>

static int compare_functions(const void *left, const void *right)
{
    const struct function_total *one = left, *other = right;
    int order = compare_descending(one->self, other->self);
    order = order ? order : compare_descending(one->total, other->total);
    return order ? order : strcmp(one->function->name, other->function->name);
}

static int compare_threads(const void *one, const void *other)
{
    return compare_descending(((const struct thread_total *)one)->samples,
                              ((const struct thread_total *)other)->samples);
}

static int compare_losses(const void *one, const void *other)
{
    return compare_descending(((const struct loss *)one)->count,
                              ((const struct loss *)other)->count);
}

static uint32_t function_at(const Profile *profile, const struct stack *stack, uint32_t depth)
{
    return PROFILE_AT(profile, frames, frame, stack->frames[depth])->function;
}

static GArray *add_up_functions(const Profile *profile, const uint64_t *by_stack)
{
    g_autofree struct function_total *all = g_new0(struct function_total, profile->functions->len);
    g_autofree uint32_t *last_stack = g_new0(uint32_t, profile->functions->len);
    for (uint32_t index = 0; index < profile->stacks->len; index++) {
        const struct stack *stack = PROFILE_AT(profile, stacks, stack, index);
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

static GArray *add_up_threads(const Profile *profile)
{
    g_autofree struct thread_total *all = g_new0(struct thread_total, profile->threads->len);
    g_autofree size_t *best = g_new0(size_t, profile->threads->len);
    g_autoptr(GHashTable) leaves = g_hash_table_new(NULL, NULL); /* by thread and function */
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct sample *sample = PROFILE_AT(profile, samples, sample, i);
        const struct stack *stack = PROFILE_AT(profile, stacks, stack, sample->stack);
        struct thread_total *thread = &all[sample->thread];
        thread->samples++;
        thread->whole += !stack->incomplete;

        uint32_t leaf = function_at(profile, stack, stack->depth - 1);
        void *key = GSIZE_TO_POINTER((uint64_t)leaf * profile->threads->len + sample->thread);
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(leaves, key)) + 1;
        g_hash_table_insert(leaves, key, GSIZE_TO_POINTER(count));
        if (count > best[sample->thread]) {
            best[sample->thread] = count;
            thread->hottest = PROFILE_AT(profile, functions, function, leaf);
        }
    }
    GArray *threads = g_array_new(FALSE, FALSE, sizeof *all);
    for (guint i = 0; i < profile->threads->len; i++) {
        all[i].thread = PROFILE_AT(profile, threads, thread, i);
        if (all[i].samples > 0)
            g_array_append_val(threads, all[i]);
    }
    g_array_sort(threads, compare_threads);
    return threads;
}

static GArray *add_up_reasons(const Profile *profile, const uint64_t *by_stack)
{
    GArray *reasons = g_array_new(FALSE, FALSE, sizeof(struct loss));
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const char *reason = PROFILE_AT(profile, stacks, stack, i)->incomplete;
        if (!reason || by_stack[i] == 0)
            continue;
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, reason));
        if (!number) {
            number = g_array_append_val(reasons, ((struct loss){reason}))->len;
            g_hash_table_insert(numbers, (void *)reason, GUINT_TO_POINTER(number));
        }
        g_array_index(reasons, struct loss, number - 1).count += by_stack[i];
    }
    g_array_sort(reasons, compare_losses);
    return reasons;
}

Totals *totals_new(const Profile *profile)
{
    Totals *totals = g_new(Totals, 1);
    *totals = (Totals){.samples = profile->samples->len,
                       .by_stack = g_new0(uint64_t, profile->stacks->len)};
    for (guint i = 0; i < profile->samples->len; i++)
        totals->by_stack[PROFILE_AT(profile, samples, sample, i)->stack]++;
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = PROFILE_AT(profile, stacks, stack, i);
        totals->whole += stack->incomplete ? 0 : totals->by_stack[i];
        totals->inferred += stack->inferred ? totals->by_stack[i] : 0;
    }
    totals->functions = add_up_functions(profile, totals->by_stack);
    totals->threads = add_up_threads(profile);
    totals->incomplete = add_up_reasons(profile, totals->by_stack);
    return totals;
}

void totals_free(Totals *totals)
{
    g_free(totals->by_stack);
    g_array_unref(totals->functions);
    g_array_unref(totals->threads);
    g_array_unref(totals->incomplete);
    g_free(totals);
}
