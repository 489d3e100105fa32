/*
 * Each sample is taken as an independent draw, so a function's count is binomial, or Poisson when
 * times are compared. A profile has thousands of functions, of which dozens would pass a test at
 * the usual 5% by chance, so the chance of a false alarm is shared out among them (Bonferroni).
 * Bytes are judged by how many samples they came from, each taken to have the function's mean
 * weight.
 */
#include "views/diff.h"

#include <math.h>

#include "runtimes/runtime.h"
#include "views/totals.h"

#define FALSE_ALARMS 0.001 /* the chance of any, in a whole diff */

/* Addresses in the names of unnamed code, and numbers from the linker. */
#define RUN_SPECIFIC "[+/.]0x[0-9a-f]+|\\.llvm\\.[0-9]+"

enum {
    FEWEST_SAMPLES = 10 /* fewer, in both runs together, show nothing */
};

/* A name that is qualified in one recording must be so in the other. */
static void add_shared_names(const Profile *profile, GHashTable *shared)
{
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct function *function = PROFILE_AT(profile, functions, function, i);
        if (function->name != function->bare_name)
            g_hash_table_add(shared, (void *)function->bare_name);
    }
}

static void use_stable_names(Profile *profile, GHashTable *shared)
{
    g_autoptr(GString) pattern = g_string_new(RUN_SPECIFIC);
    FOR_EACH_RUNTIME (runtime)
        if (runtime->run_specific)
            g_string_append_printf(pattern, "|%s", runtime->run_specific);
    g_autoptr(GRegex) run_specific = g_regex_new(pattern->str, 0, 0, NULL);
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL); /* a name to its function */
    for (guint i = 0; i < profile->functions->len; i++) {
        struct function *function = PROFILE_AT(profile, functions, function, i);
        if (g_hash_table_contains(shared, function->bare_name))
            function->name = function->qualified_name;
        g_autofree char *name =
            g_regex_replace_literal(run_specific, function->name, -1, 0, "", 0, NULL);
        if (name && *name)
            function->name = profile_string(profile, name, strlen(name));
        if (!g_hash_table_contains(firsts, function->name))
            g_hash_table_insert(firsts, (void *)function->name, GUINT_TO_POINTER(i));
    }
    for (guint i = 0; i < profile->frames->len; i++)
        PROFILE_AT(profile, frames, frame, i)->function =
            GPOINTER_TO_UINT(g_hash_table_lookup(firsts, profile_function_of(profile, i)->name));
}

static void add_side(Diff *diff, enum side side, bool only_counts, GHashTable *rows)
{
    g_autofree uint64_t *by_stack = add_up_stacks(diff->profiles[side], only_counts);
    g_autoptr(GArray) functions = add_up_functions(diff->profiles[side], by_stack);
    for (guint i = 0; i < functions->len; i++) {
        const struct function_total *total = &g_array_index(functions, struct function_total, i);
        const char *name = total->function->name;
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(rows, name));
        if (!number) {
            number = g_array_append_val(diff->functions, ((struct function_change){name}))->len;
            g_hash_table_insert(rows, (void *)name, GUINT_TO_POINTER(number));
        }
        struct function_change *row =
            &g_array_index(diff->functions, struct function_change, number - 1);
        (only_counts ? row->self.samples : row->self.weights)[side] = total->self;
        (only_counts ? row->total.samples : row->total.weights)[side] = total->total;
    }
}

/* In percent, what one sample is worth. Without any, it is what the run's others are worth. */
static double step_of(const Diff *diff, const struct change *change, enum side side)
{
    double mean = change->samples[side]
                      ? (double)change->weights[side] / (double)change->samples[side]
                      : (double)diff->weights[side] / (double)diff->samples[side];
    return mean * diff->percent_per_weight[side];
}

/* How often chance alone would part the two counts this far, by the normal approximation. */
static double chance_of(const Diff *diff, const struct change *change)
{
    double both = (double)(change->samples[OLD] + change->samples[NEW]);
    double old_step = step_of(diff, change, OLD), new_step = step_of(diff, change, NEW);
    double variance = both * old_step * new_step;
    if (!diff->is_absolute)
        variance *= 1 - both / (100 / old_step + 100 / new_step);
    /* Counts are whole numbers; without this, a few samples in a short run would be proof. */
    double distance = fabs(growth_of(change)) - (old_step + new_step);
    return distance > 0 && variance > 0 ? erfc(distance / sqrt(2 * variance)) : 1;
}

struct change diff_judge(const Diff *diff, const uint64_t samples[SIDES],
                         const uint64_t weights[SIDES])
{
    struct change change = {{samples[OLD], samples[NEW]}, {weights[OLD], weights[NEW]}};
    for (enum side side = OLD; side < SIDES; side++)
        change.percent[side] = (double)weights[side] * diff->percent_per_weight[side];
    change.is_noise = samples[OLD] + samples[NEW] < FEWEST_SAMPLES ||
                      chance_of(diff, &change) > diff->noise_level;
    return change;
}

static void judge_functions(Diff *diff)
{
    struct function_change *rows = (struct function_change *)diff->functions->data;
    unsigned tests = 1;
    for (guint i = 0; i < diff->functions->len; i++)
        tests += (rows[i].self.samples[OLD] + rows[i].self.samples[NEW] >= FEWEST_SAMPLES) +
                 (rows[i].total.samples[OLD] + rows[i].total.samples[NEW] >= FEWEST_SAMPLES);
    diff->noise_level = FALSE_ALARMS / tests;
    for (guint i = 0; i < diff->functions->len; i++) {
        rows[i].self = diff_judge(diff, rows[i].self.samples, rows[i].self.weights);
        rows[i].total = diff_judge(diff, rows[i].total.samples, rows[i].total.weights);
    }
}

Diff *diff_new(Profile *old, Profile *new, bool is_absolute)
{
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    add_shared_names(old, shared);
    add_shared_names(new, shared);
    use_stable_names(old, shared);
    use_stable_names(new, shared);
    uint64_t old_weight = profile_weight(old), new_weight = profile_weight(new);
    double old_step = 100.0 / (double)old_weight, new_step = 100.0 / (double)new_weight;
    if (is_absolute)
        new_step = old->measure == MEASURE_TIME
                       ? old_step * MAX(old->frequency, 1) / MAX(new->frequency, 1)
                       : old_step;
    Diff *diff = g_new(Diff, 1);
    *diff = (Diff){{old, new},
                   is_absolute,
                   {profile_count(old), profile_count(new)},
                   {old_weight, new_weight},
                   {old_step, new_step},
                   .functions = g_array_new(FALSE, FALSE, sizeof(struct function_change))};
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    for (enum side side = OLD; side < SIDES; side++) {
        add_side(diff, side, false, rows);
        add_side(diff, side, true, rows);
    }
    judge_functions(diff);
    return diff;
}

void diff_free(Diff *diff)
{
    g_array_unref(diff->functions);
    g_free(diff);
}

static double sure_growth(const struct change *change)
{
    return change->is_noise ? 0 : growth_of(change);
}

/* Callers grow as much as the function that is to blame, so its own growth breaks a tie. */
const struct function_change *diff_worst(const Diff *diff, double *growth)
{
    const struct function_change *worst = NULL;
    *growth = 0;
    for (guint i = 0; i < diff->functions->len; i++) {
        const struct function_change *row =
            &g_array_index(diff->functions, struct function_change, i);
        double own = MAX(sure_growth(&row->self), sure_growth(&row->total));
        if (own > *growth ||
            (worst && own == *growth && growth_of(&row->self) > growth_of(&worst->self))) {
            worst = row;
            *growth = own;
        }
    }
    return worst;
}
