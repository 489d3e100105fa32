/* Stacks as nodes of a tree of frames, so that those which start alike are written once. */
#pragma once

#include "profile/profile.h"
#include "views/numbering.h"

typedef struct call_paths {
    const Profile *profile;
    Numbering *nodes; /* pairs of a parent and a number in `frames`; node 0 is above the roots */
    Numbering *frames, *functions; /* the profile's indexes of those that the nodes use */
    Numbering *stacks;
    GArray *leaves; /* the node of each of `stacks` */
} CallPaths;

CallPaths *call_paths_new(const Profile *profile);
void call_paths_free(CallPaths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallPaths, call_paths_free)

/* Returns the node of the stack's innermost frame. A node's number is above its parent's. */
uint32_t call_paths_add(CallPaths *paths, uint32_t stack);

static inline const struct frame *call_paths_frame(const CallPaths *paths, uint32_t number)
{
    return PROFILE_AT(paths->profile, frames, frame, key_of(paths->frames, number));
}

static inline const struct function *call_paths_function(const CallPaths *paths, uint32_t number)
{
    return PROFILE_AT(paths->profile, functions, function, key_of(paths->functions, number));
}
