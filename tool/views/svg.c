/* One profile as a still flame graph, coloured by the kind of code. */
#include "views/amounts.h"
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

struct whole {
    enum measure measure;
    uint64_t weight;
};

static const char *describe(const struct flame_box *box, GString *tooltip, const void *context)
{
    const struct whole *whole = context;
    g_string_append_printf(tooltip, " (%s, %.2f%%)",
                           amount_with_unit(whole->measure, box->weights[0]).text,
                           share(box->weights[0], whole->weight));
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
    struct whole whole = {profile->measure, profile_weight(profile)};
    flame_print(
        &(struct flame_graph){
            {profile}, {1}, options->by_thread, title, subtitle, legend, describe, &whole},
        out);
}
