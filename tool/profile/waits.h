/* Names a stack's wait, from what the recorder saw and from the stack's own frames. */
#pragma once

#include "profile/profile.h"

typedef struct wait_finder WaitFinder;

WaitFinder *wait_finder_new(const Profile *profile);
void wait_finder_free(WaitFinder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WaitFinder, wait_finder_free)

/* Sets the stack's `wait`, `is_idle` and `is_event_loop`. `seen` is WAIT_OTHER if unknown. */
void wait_finder_describe(WaitFinder *self, struct profile_stack *stack, enum wait_kind seen);

/*
 * Whether this is a sample of a pool's thread that has nothing to do. It depends on which code is
 * the user's: `has_own_frame` is for the sample's stack.
 */
bool sample_is_idle(const Profile *profile, const struct profile_sample *sample,
                    bool has_own_frame);
