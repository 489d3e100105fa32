#include "views/call_paths.h"

CallPaths *call_paths_new(const Profile *profile)
{
    CallPaths *paths = g_new(CallPaths, 1);
    *paths =
        (CallPaths){profile,         numbering_new(), numbering_new(),
                    numbering_new(), numbering_new(), g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    number_of(paths->nodes, UINT64_MAX);
    return paths;
}

void call_paths_free(CallPaths *paths)
{
    numbering_free(paths->nodes);
    numbering_free(paths->frames);
    numbering_free(paths->functions);
    numbering_free(paths->stacks);
    g_array_unref(paths->leaves);
    g_free(paths);
}

uint32_t call_paths_add(CallPaths *paths, uint32_t stack)
{
    uint32_t number, node = 0, frame;
    if (numbering_add(paths->stacks, stack, &number)) {
        const struct profile_stack *path = PROFILE_AT(paths->profile, stacks, profile_stack, stack);
        for (uint32_t depth = 0; depth < path->depth; depth++) {
            if (numbering_add(paths->frames, path->frames[depth], &frame))
                number_of(paths->functions, call_paths_frame(paths, frame)->function);
            node = number_of(paths->nodes, pair_of(node, frame));
        }
        g_array_append_val(paths->leaves, node);
    }
    return g_array_index(paths->leaves, uint32_t, number);
}
