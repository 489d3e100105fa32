#include "profile/activities.h"

#include "profile/classifier.h"
#include "profile/waits.h"

/* The first kind of sample to have a stack keeps it. Others get copies. */
struct variants {
    struct role_search found;
    uint8_t first; /* that kind, plus one */
};

struct splitter {
    Profile *profile;
    struct variants *all;
    GHashTable *copies; /* a stack and a kind of sample, to an index */
    WaitFinder *waits;  /* NULL until one is met */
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

static uint32_t variant_of(struct splitter *self, uint32_t index, enum activity activity,
                           enum wait_kind wait)
{
    Profile *profile = self->profile;
    uint8_t kind = 1 + (activity == ACTIVITY_WAIT ? ACTIVITY_COUNT + wait : activity);
    if (self->all[index].first == kind)
        return index;
    if (self->all[index].first) {
        void *key = GSIZE_TO_POINTER((size_t)index << 8 | kind);
        void *known = g_hash_table_lookup(self->copies, key);
        if (known)
            return GPOINTER_TO_UINT(known);
        struct profile_stack copy = *PROFILE_AT(profile, stacks, profile_stack, index);
        copy.frames = g_memdup2(copy.frames, copy.depth * sizeof *copy.frames);
        index = g_array_append_val(profile->stacks, copy)->len - 1;
        g_hash_table_insert(self->copies, key, GUINT_TO_POINTER(index));
    } else {
        self->all[index].first = kind;
    }
    struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, index);
    stack->activity = activity;
    if (activity == ACTIVITY_WAIT) {
        self->waits = self->waits ?: wait_finder_new(profile);
        wait_finder_describe(self->waits, stack, wait);
    }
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
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    struct splitter self = {profile, all, copies};
    bool must_guess = profile->wall && !profile->marks_waits;
    for (guint i = 0; i < profile->samples->len; i++) {
        struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        struct role_search found = all[sample->stack].found;
        bool waits = must_guess ? seems_to_wait(states[i], found) : states[i] & SAMPLE_WAITS;
        sample->stack = variant_of(&self, sample->stack,
                                   activity_of(found, states[i] & SAMPLE_IN_KERNEL, waits),
                                   states[i] / SAMPLE_WAIT_KIND);
    }
    g_clear_pointer(&self.waits, wait_finder_free);
}
