/*
 * There are three witnesses. The recorder may have seen the system call. Failing that, the kernel's
 * frames or the C library's innermost ones tell as much, or nearly. But a runtime builds its sleeps
 * and joins out of futexes and polls, so for those its own frames have the last word.
 */
#include "profile/waits.h"

#include "profile/classifier.h"

enum {
    NOT_ASKED = UINT8_MAX
};

struct wait_finder {
    const Profile *profile;
    Classifier *classifier;
    uint8_t *terms; /* of each frame */
};

WaitFinder *wait_finder_new(const Profile *profile)
{
    WaitFinder *self = g_new(WaitFinder, 1);
    guint count = profile->frames->len;
    *self = (WaitFinder){profile, classifier_new(), memset(g_malloc(count + 1), NOT_ASKED, count)};
    return self;
}

void wait_finder_free(WaitFinder *self)
{
    classifier_free(self->classifier);
    g_free(self->terms);
    g_free(self);
}

/* A signature may say more than a name, such as what kind of stream is read. */
static unsigned term_of(WaitFinder *self, uint32_t index)
{
    if (self->terms[index] != NOT_ASKED)
        return self->terms[index];
    const Profile *profile = self->profile;
    const char *method = PROFILE_AT(profile, frames, frame, index)->method;
    const struct function *function = profile_function_of(profile, index);
    const char *module = PROFILE_AT(profile, modules, profile_module, function->module)->path;
    unsigned term = method ? classifier_wait(self->classifier, module, function->file, method) : 0;
    return self->terms[index] = term
                                    ?: classifier_wait(self->classifier, module, function->file,
                                                       function->bare_name);
}

/* The outermost counts: a page fault or a network file system waits in the manner of another. */
static enum wait_kind kind_of_system(WaitFinder *self, const struct profile_stack *stack)
{
    enum wait_kind by_kernel = WAIT_OTHER, by_library = WAIT_OTHER;
    bool has_kernel_frames = false;
    for (uint32_t depth = stack->depth; depth-- > 0;) {
        const struct function *function = profile_function_of(self->profile, stack->frames[depth]);
        unsigned term = term_of(self, stack->frames[depth]);
        enum wait_kind kind = term & TERM_SYSTEM ? term & TERM_KIND : WAIT_OTHER;
        has_kernel_frames |= function->kind == FRAME_KERNEL;
        if (function->kind == FRAME_KERNEL || function->kind == FRAME_MARKER)
            by_kernel = kind ?: by_kernel;
        else if (function->kind == FRAME_NATIVE && function->origin == ORIGIN_STANDARD)
            by_library = by_library ?: kind;
        else
            break;
    }
    return by_kernel || has_kernel_frames ? by_kernel : by_library;
}

/* Whether a thread in such a wait has work in hand, whoever's frames it shows. */
static bool is_work(enum wait_kind kind)
{
    return kind == WAIT_FILE || kind == WAIT_PAGING || kind == WAIT_CPU;
}

void wait_finder_describe(WaitFinder *self, struct profile_stack *stack, enum wait_kind seen)
{
    enum wait_kind plain = stack->wait = seen ?: kind_of_system(self, stack);
    stack->is_idle = stack->is_event_loop = false;
    bool is_past_library = false;
    for (uint32_t depth = stack->depth; !is_work(plain) && depth-- > 0;) {
        const struct function *function = profile_function_of(self->profile, stack->frames[depth]);
        if (function->origin == ORIGIN_OWN)
            break;
        is_past_library |= function->origin == ORIGIN_DEPENDENCY && function->kind != FRAME_NATIVE;
        unsigned term = term_of(self, stack->frames[depth]);
        if (term == TERM_IDLE)
            stack->is_idle |= !is_past_library && plain != WAIT_SLEEP && plain != WAIT_CHILD;
        else if (term == TERM_EVENT_LOOP)
            stack->is_event_loop = true;
        else if (function->role == ROLE_GC && plain == WAIT_LOCK)
            stack->wait = WAIT_GC;
        else if (term && !(term & TERM_SYSTEM) && !(term & TERM_UNLESS_LOCK && plain == WAIT_LOCK))
            stack->wait = term & TERM_KIND;
    }
}

bool sample_is_idle(const Profile *profile, const struct profile_sample *sample, bool has_own_frame)
{
    const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, sample->stack);
    const struct thread *thread = PROFILE_AT(profile, threads, thread, sample->thread);
    if (stack->activity != ACTIVITY_WAIT || is_work(stack->wait))
        return false;
    /* The part of a stack that is missing may have been the user's. */
    return stack->is_idle || (!has_own_frame && !stack->incomplete && !stack->is_event_loop &&
                              thread->tid != thread->pid);
}
