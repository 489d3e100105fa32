/* A diff as a table, as JSON and as a differential flame graph. */
#include <jansson.h>
#include <math.h>

#include "profile/measure.h"
#include "views/amounts.h"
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

struct words {
    const char *verdicts[NOISE + 1], *titles[NOISE];
    const char *own_basis, *absolute_basis;
};

static bool is_of_time(const Diff *diff)
{
    return diff->profiles[OLD]->measure == MEASURE_TIME;
}

static const struct words *words_of(const Diff *diff)
{
    static const struct words of_time = {{"slower", "faster", "noise"},
                                         {"Slower", "Faster"},
                                         "Percentages are of each run's own samples",
                                         "Percentages are of the old run's time"};
    static const struct words of_bytes = {{"more", "less", "noise"},
                                          {"More", "Less"},
                                          "Percentages are of each run's own bytes",
                                          "Percentages are of the old run's bytes"};
    return is_of_time(diff) ? &of_time : &of_bytes;
}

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

static int print_change(const Diff *diff, const struct change *change, FILE *out)
{
    static const char *const styles[] = {STYLE_RED, STYLE_BLUE, STYLE_FAINT};
    int used = 0;
    for (enum side side = OLD; side < SIDES; side++)
        used += is_of_time(diff)
                    ? fprintf(out, "%6.1f%% ", change->percent[side])
                    : fprintf(out, "%7s ", amount_in_bytes((double)change->weights[side]).text);
    fputs(styled(out, styles[verdict_of(change)]), out);
    used += fprintf(out, "%+6.1f%c  ", growth_of(change), change->is_noise ? '~' : ' ');
    fputs(styled(out, STYLE_PLAIN), out);
    return used;
}

static guint print_section(const Diff *diff, const GArray *rows, enum verdict verdict, FILE *out)
{
    guint count = 0, limit = verdict == NOISE ? SHOWN_NOISE : SHOWN_CHANGES;
    for (guint i = 0; i < rows->len; i++) {
        const struct function_change *row = &g_array_index(rows, struct function_change, i);
        if (verdict_of(telling_change(row)) != verdict || growth_of(telling_change(row)) == 0 ||
            ++count > limit)
            continue;
        if (count == 1) {
            print_title(out,
                        verdict == NOISE ? "Largest of the rest" : words_of(diff)->titles[verdict]);
            fputs("   ------- self -------     ------ total -------\n"
                  "    old     new change       old     new change   function\n",
                  out);
        }
        int used = print_change(diff, &row->self, out);
        used += print_change(diff, &row->total, out);
        print_function(out, row->name, page_width(out) - used);
        fputc('\n', out);
    }
    if (count > limit && verdict != NOISE)
        fprintf(out, "  ... and %u more; --json has them all\n", count - limit);
    return count;
}

static const char *basis_of(const Diff *diff)
{
    return diff->is_absolute ? words_of(diff)->absolute_basis : words_of(diff)->own_basis;
}

void diff_print_text(const Diff *diff, FILE *out)
{
    for (enum side side = OLD; side < SIDES; side++) {
        g_autofree char *summary = profile_summary(diff->profiles[side]);
        fprintf(out, "%s: %s\n", side == OLD ? "old" : "new", summary);
    }
    fprintf(out, "%s; ~ is within sampling noise.\n", basis_of(diff));
    g_autoptr(GArray) rows = sorted_rows(diff);
    guint changes = print_section(diff, rows, SLOWER, out);
    changes += print_section(diff, rows, FASTER, out);
    if (changes == 0)
        fputs("\nNothing changed by more than sampling noise.\n", out);
    print_section(diff, rows, NOISE, out);
}

static json_t *counts_json(const Diff *diff, const uint64_t samples[SIDES],
                           const uint64_t weights[SIDES])
{
    json_t *object = json_pack("{sI sI}", "old_samples", (json_int_t)samples[OLD], "new_samples",
                               (json_int_t)samples[NEW]);
    if (!is_of_time(diff))
        json_object_update_new(object, json_pack("{sI sI}", "old_bytes", (json_int_t)weights[OLD],
                                                 "new_bytes", (json_int_t)weights[NEW]));
    return object;
}

static json_t *change_json(const Diff *diff, const struct change *change)
{
    json_t *object = counts_json(diff, change->samples, change->weights);
    json_object_update_new(object, json_pack("{sf sf sf ss}", "old_percent", change->percent[OLD],
                                             "new_percent", change->percent[NEW], "change",
                                             growth_of(change), "verdict",
                                             words_of(diff)->verdicts[verdict_of(change)]));
    return object;
}

void diff_print_json(const Diff *diff, FILE *out)
{
    g_autoptr(GArray) rows = sorted_rows(diff);
    json_t *functions = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const struct function_change *row = &g_array_index(rows, struct function_change, i);
        json_array_append_new(functions, json_pack("{ss so so}", "name", row->name, "self",
                                                   change_json(diff, &row->self), "total",
                                                   change_json(diff, &row->total)));
    }
    json_auto_t *report = counts_json(diff, diff->samples, diff->weights);
    const char *measure = is_of_time(diff) ? NULL : measure_name(diff->profiles[OLD]->measure);
    json_object_update_new(report, json_pack("{ss* sb so}", "measure", measure, "absolute",
                                             diff->is_absolute, "functions", functions));
    json_dumpf(report, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', out);
}

/* By verdict; each is stronger for a change of a fifth, and again for a factor of two. */
static const char *const fills[][3] = {{"#fbd0c6", "#f6a494", "#ee7560"},
                                       {"#c9e0f7", "#9ac5f0", "#69a7e6"},
                                       {"#e2e4e8", "#e2e4e8", "#e2e4e8"}};

static const char *describe(const struct flame_box *box, GString *tooltip, const void *context)
{
    const Diff *diff = context;
    enum measure measure = diff->profiles[OLD]->measure;
    struct change change = diff_judge(diff, box->samples, box->weights);
    g_string_append_printf(tooltip, " (%.2f%% to %.2f%%, %s to %s: %s)", change.percent[OLD],
                           change.percent[NEW], amount_of(measure, change.weights[OLD]).text,
                           amount_with_unit(measure, change.weights[NEW]).text,
                           words_of(diff)->verdicts[verdict_of(&change)]);
    double less = MIN(change.percent[OLD], change.percent[NEW]),
           more = less + fabs(growth_of(&change));
    return fills[verdict_of(&change)][(more > 1.2 * less) + (more > 2 * less)];
}

/* Widths are the mean of the two runs, so that what has vanished is seen too. */
void diff_print_svg(const Diff *diff, FILE *out)
{
    const struct flame_legend legend[] = {{words_of(diff)->verdicts[SLOWER], fills[SLOWER][1]},
                                          {words_of(diff)->verdicts[FASTER], fills[FASTER][1]},
                                          {"within sampling noise", fills[NOISE][1]},
                                          {NULL}};
    enum measure measure = diff->profiles[OLD]->measure;
    g_autofree char *subtitle =
        g_strdup_printf("From %s to %s. %s; widths are the mean of the two.",
                        amount_with_unit(measure, diff->weights[OLD]).text,
                        amount_of(measure, diff->weights[NEW]).text, basis_of(diff));
    g_autofree char *title = short_title(diff->profiles[NEW]);
    flame_print(
        &(struct flame_graph){{diff->profiles[OLD], diff->profiles[NEW]},
                              {diff->percent_per_weight[OLD], diff->percent_per_weight[NEW]},
                              false,
                              title,
                              subtitle,
                              legend,
                              describe,
                              diff},
        out);
}
