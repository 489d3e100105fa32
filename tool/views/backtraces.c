#include "views/backtraces.h"

#include <inttypes.h>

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
