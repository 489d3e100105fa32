#include "views/backtraces.h"

#include <inttypes.h>

#include "profile/task_group.h"

enum {
    LONGEST_SHOWN_REPEAT = 3
};

static void print_frame(const Profile *profile, uint32_t index, uint32_t number, FILE *out)
{
    const struct frame *frame = PROFILE_AT(profile, frames, frame, index);
    const struct function *function = PROFILE_AT(profile, functions, function, frame->function);
    fprintf(out, "  #%-3u %s%s", number, function->name, frame->inlined ? " (inlined)" : "");
    if (frame->file && frame->line)
        fprintf(out, " at %s:%u", frame->file, frame->line);
    else if (frame->file)
        fprintf(out, " in %s", frame->file);
    else if (function->kind != FRAME_MARKER && function->name[0] != '[')
        fprintf(out, " in %s", PROFILE_AT(profile, modules, profile_module, frame->module)->path);
    fputc('\n', out);
}

static void print_stack(const Profile *profile, const struct profile_stack *stack, FILE *out)
{
    for (uint32_t left = stack->depth; left > 0;) {
        uint32_t frame = stack->frames[left - 1], repeats = 1;
        while (repeats < left && stack->frames[left - 1 - repeats] == frame)
            repeats++;
        print_frame(profile, frame, stack->depth - left, out);
        if (repeats > LONGEST_SHOWN_REPEAT)
            fprintf(out, "       ... and %u more of the same\n", repeats - 1);
        left -= repeats > LONGEST_SHOWN_REPEAT ? repeats : 1;
    }
}

static int compare_threads(const void *left, const void *right, void *context)
{
    const Profile *profile = context;
    const struct profile_sample *one = left, *other = right;
    return compare_ascending(PROFILE_AT(profile, threads, thread, one->thread)->tid,
                             PROFILE_AT(profile, threads, thread, other->thread)->tid);
}

/* Threads that stand in the same place, as a pool's workers do, share one listing. */
void print_backtraces(const Profile *profile, FILE *out)
{
    g_autoptr(GArray) samples = g_array_copy(profile->samples);
    g_array_sort_with_data(samples, compare_threads, (void *)profile);
    g_autofree bool *is_shown = g_new0(bool, profile->stacks->len);
    for (guint i = 0; i < samples->len; i++) {
        uint32_t stack = g_array_index(samples, struct profile_sample, i).stack;
        if (is_shown[stack])
            continue;
        is_shown[stack] = true;
        fputs(i > 0 ? "\n" : "", out);
        for (guint j = i; j < samples->len; j++) {
            const struct profile_sample *sample = &g_array_index(samples, struct profile_sample, j);
            const struct thread *thread = PROFILE_AT(profile, threads, thread, sample->thread);
            if (sample->stack == stack)
                fprintf(out, "Thread %" PRIu64 " (%s)\n", thread->tid, thread->name);
        }
        print_stack(profile, PROFILE_AT(profile, stacks, profile_stack, stack), out);
    }
}

/* Groups that read the same, as those do whose frames differ only in how they were compiled. */
struct listing {
    const struct task_group *first;
    const struct profile_stack *stack; /* or NULL */
    bool has_own_code;
    uint64_t count;
    const char *names[NAMED_TASKS];
};

static char *listing_key(const Profile *profile, const struct listing *listing)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%s\n%s", listing->first->noun, listing->first->state);
    for (uint32_t i = 0; listing->stack && i < listing->stack->depth; i++) {
        const struct frame *frame = PROFILE_AT(profile, frames, frame, listing->stack->frames[i]);
        g_string_append_printf(key, "\n%x %x", frame->function, frame->line);
    }
    return g_string_free(key, FALSE);
}

static GPtrArray *merge_groups(const GArray *groups, const Profile *profile)
{
    g_autofree const struct profile_stack **stacks =
        g_new0(const struct profile_stack *, groups->len);
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        stacks[PROFILE_AT(profile, threads, thread, sample->thread)->tid - 1] =
            PROFILE_AT(profile, stacks, profile_stack, sample->stack);
    }
    GPtrArray *listings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < groups->len; i++) {
        const struct task_group *group = &g_array_index(groups, struct task_group, i);
        struct listing fresh = {group, stacks[i],
                                stacks[i] && profile_own_frame(profile, stacks[i])};
        g_autofree char *key = listing_key(profile, &fresh);
        struct listing *listing = g_hash_table_lookup(known, key);
        if (!listing) {
            listing = g_memdup2(&fresh, sizeof fresh);
            g_ptr_array_add(listings, listing);
            g_hash_table_insert(known, g_steal_pointer(&key), listing);
        }
        for (uint64_t j = 0; listing->count + j < NAMED_TASKS; j++)
            listing->names[listing->count + j] = group->names[j];
        listing->count += group->count;
    }
    return listings;
}

static int compare_listings(const void *left, const void *right)
{
    const struct listing *one = *(void *const *)left, *other = *(void *const *)right;
    return compare_ascending(other->has_own_code, one->has_own_code)
               ?: compare_ascending(other->count, one->count);
}

void print_tasks(const GArray *groups, const Profile *profile, FILE *out)
{
    g_autoptr(GPtrArray) listings = merge_groups(groups, profile);
    g_ptr_array_sort(listings, compare_listings);
    for (guint i = 0; i < listings->len; i++) {
        const struct listing *listing = listings->pdata[i];
        fprintf(out, "\n%" PRIu64 " %s%s, %s\n", listing->count, listing->first->noun,
                listing->count == 1 ? "" : "s", listing->first->state);
        for (uint64_t j = 0; j < MIN(listing->count, NAMED_TASKS); j++)
            fprintf(out, "  %s\n", listing->names[j]);
        if (listing->count > NAMED_TASKS)
            fprintf(out, "  and %" PRIu64 " more\n", listing->count - NAMED_TASKS);
        if (listing->stack)
            print_stack(profile, listing->stack, out);
    }
}
