/* A diff as a table, as JSON and as a differential flame graph. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "views/columns.h"
#include "views/diff.h"
#include "views/flame.h"
#include "views/labels.h"

enum {
    SHOWN_CHANGES = 15,
    SHOWN_NOISE = 5
};

enum verdict {
    SLOWER,
    FASTER,
    NOISE
};

static const char *const verdict_names[] = {"slower", "faster", "noise"};

static enum verdict verdict_of(const struct change *change)
{
    return change->is_noise ? NOISE : growth_of(change) > 0 ? SLOWER : FASTER;
}

/* A function is judged by its own time if that changed, and otherwise by that of its callees. */
static const struct change *telling_change(const struct function_change *row)
{
    return row->self.is_noise && !row->total.is_noise ? &row->total : &row->self;
}

static int compare_rows(const void *left, const void *right)
{
    const struct function_change *one = left, *other = right;
    int order = (int)verdict_of(telling_change(one)) - (int)verdict_of(telling_change(other));
    order = order ? order : one->self.is_noise - other->self.is_noise;
    double larger = fabs(growth_of(telling_change(other))) - fabs(growth_of(telling_change(one)));
    return order ? order : larger < 0 ? -1 : larger > 0 ? 1 : strcmp(one->name, other->name);
}

static GArray *sorted_rows(const Diff *diff)
{
    GArray *rows = g_array_copy(diff->functions);
    g_array_sort(rows, compare_rows);
    return rows;
}

static int print_change(const struct change *change, FILE *out)
{
    static const char *const styles[] = {STYLE_RED, STYLE_BLUE, STYLE_FAINT};
    int used = fprintf(out, "%6.1f%% %6.1f%% ", change->percent[OLD], change->percent[NEW]);
    fputs(styled(out, styles[verdict_of(change)]), out);
    used += fprintf(out, "%+6.1f%c  ", growth_of(change), change->is_noise ? '~' : ' ');
    fputs(styled(out, STYLE_PLAIN), out);
    return used;
}

static guint print_section(const GArray *rows, enum verdict verdict, FILE *out)
{
    static const char *const titles[] = {"Slower", "Faster", "Largest of the rest"};
    guint count = 0, limit = verdict == NOISE ? SHOWN_NOISE : SHOWN_CHANGES;
    for (guint i = 0; i < rows->len; i++) {
        const struct function_change *row = &g_array_index(rows, struct function_change, i);
        if (verdict_of(telling_change(row)) != verdict || growth_of(telling_change(row)) == 0 ||
            ++count > limit)
            continue;
        if (count == 1) {
            print_title(out, titles[verdict]);
            fputs("   ------- self -------     ------ total -------\n"
                  "    old     new change       old     new change   function\n",
                  out);
        }
        int used = print_change(&row->self, out);
        used += print_change(&row->total, out);
        print_function(out, row->name, page_width(out) - used);
        fputc('\n', out);
    }
    if (count > limit && verdict != NOISE)
        fprintf(out, "  ... and %u more; --json has them all\n", count - limit);
    return count;
}

static const char *basis_of(const Diff *diff)
{
    return diff->is_absolute ? "Percentages are of the old run's time"
                             : "Percentages are of each run's own samples";
}

void diff_print_text(const Diff *diff, FILE *out)
{
    for (enum side side = OLD; side < SIDES; side++) {
        g_autofree char *summary = profile_summary(diff->profiles[side]);
        fprintf(out, "%s: %s\n", side == OLD ? "old" : "new", summary);
    }
    fprintf(out, "%s; ~ is within sampling noise.\n", basis_of(diff));
    g_autoptr(GArray) rows = sorted_rows(diff);
    guint changes = print_section(rows, SLOWER, out);
    changes += print_section(rows, FASTER, out);
    if (changes == 0)
        fputs("\nNothing changed by more than sampling noise.\n", out);
    print_section(rows, NOISE, out);
}

static json_t *change_json(const struct change *change)
{
    return json_pack("{sI sI sf sf sf ss}", "old_samples", (json_int_t)change->samples[OLD],
                     "new_samples", (json_int_t)change->samples[NEW], "old_percent",
                     change->percent[OLD], "new_percent", change->percent[NEW], "change",
                     growth_of(change), "verdict", verdict_names[verdict_of(change)]);
}

void diff_print_json(const Diff *diff, FILE *out)
{
    g_autoptr(GArray) rows = sorted_rows(diff);
    json_t *functions = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const struct function_change *row = &g_array_index(rows, struct function_change, i);
        json_array_append_new(functions, json_pack("{ss so so}", "name", row->name, "self",
                                                   change_json(&row->self), "total",
                                                   change_json(&row->total)));
    }
    json_auto_t *report =
        json_pack("{sI sI sb so}", "old_samples", (json_int_t)diff->profiles[OLD]->samples->len,
                  "new_samples", (json_int_t)diff->profiles[NEW]->samples->len, "absolute",
                  diff->is_absolute, "functions", functions);
    json_dumpf(report, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', out);
}

/* By verdict; each is stronger for a change of a fifth, and again for a factor of two. */
static const char *const fills[][3] = {{"#fbd0c6", "#f6a494", "#ee7560"},
                                       {"#c9e0f7", "#9ac5f0", "#69a7e6"},
                                       {"#e2e4e8", "#e2e4e8", "#e2e4e8"}};

static const char *describe(const struct flame_box *box, GString *tooltip, const void *diff)
{
    struct change change = diff_judge(diff, box->samples);
    g_string_append_printf(tooltip, " (%.2f%% to %.2f%%, %" PRIu64 " to %" PRIu64 " samples: %s)",
                           change.percent[OLD], change.percent[NEW], change.samples[OLD],
                           change.samples[NEW], verdict_names[verdict_of(&change)]);
    double less = MIN(change.percent[OLD], change.percent[NEW]),
           more = less + fabs(growth_of(&change));
    return fills[verdict_of(&change)][(more > 1.2 * less) + (more > 2 * less)];
}

/* Widths are the mean of the two runs, so that what has vanished is seen too. */
void diff_print_svg(const Diff *diff, FILE *out)
{
    const struct flame_legend legend[] = {{"slower", fills[SLOWER][1]},
                                          {"faster", fills[FASTER][1]},
                                          {"within sampling noise", fills[NOISE][1]},
                                          {NULL}};
    g_autofree char *subtitle = g_strdup_printf(
        "From %u samples to %u. %s; widths are the mean of the two.",
        diff->profiles[OLD]->samples->len, diff->profiles[NEW]->samples->len, basis_of(diff));
    g_autofree char *title = short_title(diff->profiles[NEW]);
    flame_print(
        &(struct flame_graph){{diff->profiles[OLD], diff->profiles[NEW]},
                              {diff->percent_per_sample[OLD], diff->percent_per_sample[NEW]},
                              false,
                              title,
                              subtitle,
                              legend,
                              describe,
                              diff},
        out);
}
