/* One profile as a still flame graph, coloured by the kind of code. */
#include <inttypes.h>

#include "views/export.h"
#include "views/flame.h"
#include "views/labels.h"
#include "views/totals.h"

/* Neighbours of one kind are told apart by a shade that depends on the name. */
static const char *const shades[CATEGORY_COUNT][3] = {
    [FRAME_MARKER] = {"#d5d8dd", "#d5d8dd", "#d5d8dd"},
    [FRAME_NATIVE] = {"#a9c8ee", "#98bdea", "#bad3f1"},
    [FRAME_KERNEL] = {"#d2b3ec", "#c8a3e8", "#dcc3f0"},
    [FRAME_INTERPRETED] = {"#f3d27c", "#f0ca66", "#f5da94"},
    [FRAME_JIT] = {"#8bd5ac", "#78cf9f", "#a0ddbb"},
    [CATEGORY_INCOMPLETE] = {"#f2958d", "#f2958d", "#f2958d"},
};

static const char *describe(const struct flame_box *box, GString *tooltip, const void *context)
{
    const Profile *profile = context;
    g_string_append_printf(tooltip, " (%" PRIu64 " samples, %.2f%%)", box->samples[0],
                           share(box->samples[0], profile->samples->len));
    return shades[box->category][g_str_hash(box->name) % G_N_ELEMENTS(shades[0])];
}

void export_svg(const Profile *profile, const struct export_options *options, FILE *out)
{
    struct flame_legend legend[CATEGORY_COUNT] = {0};
    for (unsigned category = FRAME_MARKER + 1; category < CATEGORY_COUNT; category++)
        legend[category - 1] = (struct flame_legend){category_name(category), shades[category][0]};
    g_autofree char *title = short_title(profile);
    g_autofree char *summary = profile_summary(profile);
    g_autofree char *subtitle = g_strjoin(", filtered by ", summary, profile->filter, NULL);
    flame_print(
        &(struct flame_graph){
            {profile}, {1}, options->by_thread, title, subtitle, legend, describe, profile},
        out);
}
