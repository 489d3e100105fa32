#include "profile/hide.h"

#include "profile/choose.h"

static uint32_t add_marker(Profile *profile, const char *text)
{
    const char *name = profile_string(profile, text, strlen(text));
    uint32_t index = profile->functions->len;
    struct function marker = {name,
                              profile->modules->len,
                              FRAME_MARKER,
                              .origin = ORIGIN_RUNTIME,
                              .bare_name = name,
                              .qualified_name = name,
                              .container = index,
                              .whole = index};
    g_array_append_val(profile->modules, ((struct profile_module){"[unspool]", ""}));
    g_array_append_val(profile->frames, ((struct frame){index, marker.module}));
    g_array_append_val(profile->functions, marker);
    return profile->frames->len - 1;
}

/* An incomplete stack keeps its label, and one with nothing left gets a marker. */
static void keep_frames(Profile *profile, const bool *kept_functions, const char *marker_name)
{
    uint32_t marker = add_marker(profile, marker_name);
    for (guint i = 0; i < profile->stacks->len; i++) {
        struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        uint32_t kept = stack->incomplete ? 1 : 0;
        for (uint32_t depth = kept; depth < stack->depth; depth++)
            if (kept_functions[PROFILE_AT(profile, frames, frame, stack->frames[depth])->function])
                stack->frames[kept++] = stack->frames[depth];
        if (kept == 0)
            stack->frames[kept++] = marker;
        stack->depth = kept;
    }
}

void profile_hide_functions(Profile *profile, char **patterns, GPtrArray *remarks)
{
    g_autoptr(GHashTable) chosen = choose_functions(profile, patterns, remarks);
    g_autofree bool *kept = g_new(bool, profile->functions->len);
    for (guint i = 0; i < profile->functions->len; i++)
        kept[i] = !g_hash_table_contains(chosen, PROFILE_AT(profile, functions, function, i)->name);
    keep_frames(profile, kept, "[hidden]");
}

/* A part takes the place of its function, whose line it knows better. */
static void merge_parts(Profile *profile)
{
    struct frame *frames = (struct frame *)profile->frames->data;
    for (guint i = 0; i < profile->stacks->len; i++) {
        struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        uint32_t kept = 1;
        for (uint32_t depth = 1; depth < stack->depth; depth++) {
            uint32_t frame = stack->frames[depth],
                     whole = profile_function_of(profile, frame)->whole;
            kept -= whole != frames[frame].function &&
                    whole == profile_function_of(profile, stack->frames[kept - 1])->whole;
            stack->frames[kept++] = frame;
        }
        stack->depth = kept;
    }
    for (guint i = 0; i < profile->frames->len; i++)
        frames[i].function = profile_function_of(profile, i)->whole;
}

void profile_keep_own_frames(Profile *profile)
{
    g_autofree bool *kept = g_new(bool, profile->functions->len);
    for (guint i = 0; i < profile->functions->len; i++)
        kept[i] = PROFILE_AT(profile, functions, function, i)->is_own;
    keep_frames(profile, kept, "[no own code]");
    merge_parts(profile);
}
