#include "profile/activities.h"

#include "profile/classifier.h"

struct variants {
    struct role_search found;
    uint32_t stacks[ACTIVITY_COUNT]; /* indexes plus one */
    bool is_used;
};

/* What is needed of a frame for each of its stacks, small enough to stay in the cache. */
struct frame_summary {
    uint8_t role : 4, kind : 3, is_inlined : 1;
};

static void search_stacks(const Profile *profile, struct variants *all)
{
    g_autofree struct frame_summary *frames = g_new(struct frame_summary, profile->frames->len);
    for (guint i = 0; i < profile->frames->len; i++) {
        const struct frame *frame = PROFILE_AT(profile, frames, frame, i);
        frames[i] = (struct frame_summary){profile_function_of(profile, i)->role, frame->kind,
                                           frame->inlined};
    }
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        for (uint32_t depth = stack->depth; depth-- > 0;) {
            struct frame_summary frame = frames[stack->frames[depth]];
            role_search_add(&all[i].found, frame.role, frame.kind, frame.is_inlined);
        }
    }
}

static uint32_t variant_of(Profile *profile, uint32_t index, struct variants *variants,
                           enum activity activity)
{
    if (variants->stacks[activity])
        return variants->stacks[activity] - 1;
    if (variants->is_used) {
        struct profile_stack copy = *PROFILE_AT(profile, stacks, profile_stack, index);
        copy.frames = g_memdup2(copy.frames, copy.depth * sizeof *copy.frames);
        index = g_array_append_val(profile->stacks, copy)->len - 1;
    }
    variants->is_used = true;
    variants->stacks[activity] = index + 1;
    PROFILE_AT(profile, stacks, profile_stack, index)->activity = activity;
    return index;
}

/* A recording of wall time need not say which samples waited, but those were on no CPU. */
static bool seems_to_wait(uint8_t state, struct role_search found)
{
    return !(state & SAMPLE_HAS_CPU) && (state & SAMPLE_IN_KERNEL || found.role == ROLE_BLOCKS);
}

void profile_find_activities(Profile *profile, const uint8_t *states)
{
    g_autofree struct variants *all = g_new0(struct variants, profile->stacks->len);
    search_stacks(profile, all);
    bool must_guess = profile->wall && !profile->marks_waits;
    for (guint i = 0; i < profile->samples->len; i++) {
        struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        struct variants *variants = &all[sample->stack];
        bool waits =
            must_guess ? seems_to_wait(states[i], variants->found) : states[i] & SAMPLE_WAITS;
        sample->stack =
            variant_of(profile, sample->stack, variants,
                       activity_of(variants->found, states[i] & SAMPLE_IN_KERNEL, waits));
    }
}
