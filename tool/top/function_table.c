#include "top/function_table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/loss.h"
#include "profile/measure.h"
#include "profile/own_code.h"
#include "views/columns.h"
#include "views/function_rows.h"
#include "views/labels.h"
#include "views/own_table.h"
#include "views/totals.h"

enum {
    HEADING_LINES = 4, /* the last of them names the columns */
    LEAST_HEIGHT_WITH_OWN = 18,
    MOST_OWN_HEIGHT = 21,
};

const char *const function_table_order_names[ORDER_COUNT] = {"self", "total", "name"};

struct row {
    char *key, *name, *module;
    uint64_t self, total;
};

static void free_row(void *element)
{
    struct row *row = element;
    g_free(row->key);
    g_free(row->name);
    g_free(row->module);
    g_free(row);
}

static struct function_totals sums_new(void)
{
    return (struct function_totals){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_row),
                                    own_totals_new()};
}

static void sums_clear(struct function_totals *sums)
{
    g_hash_table_unref(sums->rows);
    own_totals_free(sums->own);
}

static void sums_reset(struct function_totals *sums)
{
    sums_clear(sums);
    *sums = sums_new();
}

void function_table_init(struct function_table *table, enum function_table_order order,
                         enum measure measure, bool has_allocations)
{
    *table = (struct function_table){.order = order, measure, .has_allocations = has_allocations};
    table->notices = g_ptr_array_new_with_free_func(g_free);
    for (enum measure each = 0; each < MEASURE_COUNT; each++) {
        table->latest[each] = sums_new();
        table->all[each] = sums_new();
    }
}

void function_table_clear(struct function_table *table)
{
    for (enum measure each = 0; each < MEASURE_COUNT; each++) {
        sums_clear(&table->latest[each]);
        sums_clear(&table->all[each]);
    }
    g_ptr_array_unref(table->notices);
    g_free(table->title);
}

static bool is_loss_of(enum measure measure, const char *reason)
{
    return measure == MEASURE_TIME ? loss_unit_of(reason) == UNIT_SAMPLES
                                   : g_str_equal(reason, loss_reason(LOST_ALLOCATIONS));
}

static void sums_add(struct function_totals *sums, const Profile *period, const Totals *totals)
{
    own_totals_add(sums->own, period);
    own_totals_read_source(sums->own, period, NULL, OWN_TABLE_MOST_LINES);
    sums->samples += totals->samples;
    sums->whole_weight += totals->whole_weight;
    sums->duration += period->end_time - period->start_time;
    for (guint i = 0; i < period->losses->len; i++)
        if (is_loss_of(period->measure, PROFILE_AT(period, losses, loss, i)->reason))
            sums->lost += PROFILE_AT(period, losses, loss, i)->count;
    for (guint i = 0; i < totals->functions->len; i++) {
        const struct function_total *counts =
            &g_array_index(totals->functions, struct function_total, i);
        const struct function *function = counts->function;
        struct row *row = g_hash_table_lookup(sums->rows, function->qualified_name);
        if (!row) {
            row = g_new(struct row, 1);
            *row = (struct row){g_strdup(function->qualified_name), g_strdup(function->name),
                                function_home(period, function)};
            g_hash_table_insert(sums->rows, row->key, row);
        } else if (strlen(function->name) > strlen(row->name)) {
            g_free(row->name);
            row->name = g_strdup(function->name);
        }
        row->self += counts->self;
        row->total += counts->total;
    }
}

static void add_measure(struct function_table *table, Profile *period, enum measure measure)
{
    if (measure != period->measure) {
        profile_set_measure(period, measure);
        profile_find_own_code(period);
    }
    g_autoptr(Totals) totals = totals_new(period);
    sums_reset(&table->latest[measure]);
    sums_add(&table->latest[measure], period, totals);
    if (measure != MEASURE_LIVE) /* whose latest period holds all that is left of the others */
        sums_add(&table->all[measure], period, totals);
}

void function_table_add(struct function_table *table, Profile *period)
{
    for (enum measure each = 0; each < (table->has_allocations ? MEASURE_COUNT : 1); each++)
        add_measure(table, period, each);
    g_ptr_array_set_size(table->notices, 0);
    for (guint i = 0; i < period->notices->len; i++)
        g_ptr_array_add(table->notices, g_strdup(period->notices->pdata[i]));
    table->has_blocks |= period->has_blocks;
    if (!table->title)
        table->title = short_title(period);
}

static int compare_rows(const void *left, const void *right, void *order)
{
    const struct row *one = left, *other = right;
    int by_self = compare_descending(one->self, other->self),
        by_total = compare_descending(one->total, other->total);
    int first = GPOINTER_TO_INT(order) == BY_SELF ? by_self : by_total;
    if (GPOINTER_TO_INT(order) == BY_NAME || (!by_self && !by_total))
        return strcmp(one->name, other->name);
    return first ? first : by_self + by_total;
}

static void print_line(const char *text, int width, FILE *out)
{
    print_fitted(out, text, width);
    fputc('\n', out);
}

static char *describe_amount(const struct function_table *table,
                             const struct function_totals *totals)
{
    const char *stretch = table->shows_all ? "all" : "the last";
    double seconds = (double)totals->duration / SECOND;
    struct amount amount = amount_with_unit(table->measure, totals->own->weight);
    if (table->measure == MEASURE_TIME)
        return g_strdup_printf("%s in %s %.1f s", amount.text, stretch, seconds);
    g_autofree char *samples =
        g_strdup_printf("%" PRIu64 " sample%s", totals->samples, totals->samples == 1 ? "" : "s");
    if (table->measure == MEASURE_LIVE)
        return g_strdup_printf("%s still live, %s", amount.text, samples);
    return g_strdup_printf("%s allocated in %s %.1f s, %s", amount.text, stretch, seconds, samples);
}

static const char *why_no_samples(const struct function_table *table)
{
    if (table->measure == MEASURE_TIME)
        return "No samples: it is idle. --wall shows where it waits.";
    if (table->measure == MEASURE_ALLOCATED)
        return "No allocation samples. A smaller --alloc=BYTES takes more.";
    return table->has_blocks
               ? "No sampled block is still live."
               : "No native memory has been sampled. A collected heap counts only as allocated.";
}

int function_table_print(const struct function_table *table, int width, int height, FILE *out)
{
    bool shows_all = table->shows_all && table->measure != MEASURE_LIVE;
    const struct function_totals *totals =
        &(shows_all ? table->all : table->latest)[table->measure];
    g_autofree char *amount = describe_amount(table, totals);
    g_autofree char *summary =
        g_strdup_printf("%s, %.1f%% whole, %" PRIu64 " lost; by %s", amount,
                        percent_down(totals->whole_weight, totals->own->weight), totals->lost,
                        function_table_order_names[table->order]);
    print_line(table->title ? table->title : "Waiting for the first samples...", width, out);
    print_line(totals->samples ? summary : table->title ? why_no_samples(table) : "", width, out);
    int heading = HEADING_LINES;
    if (totals->samples && table->order == BY_SELF && height >= LEAST_HEIGHT_WITH_OWN)
        heading += own_table_print(totals->own, width, MIN(height * 2 / 3, MOST_OWN_HEIGHT), out);
    fputc('\n', out);
    print_function_heading(out, width);

    g_autoptr(GList) rows = g_list_sort_with_data(g_hash_table_get_values(totals->rows),
                                                  compare_rows, GINT_TO_POINTER(table->order));
    for (const GList *link = rows; link && height-- > heading; link = link->next) {
        const struct row *row = link->data;
        print_function_row(out, width,
                           amount_among(totals->own->measure, row->self, totals->own->weight),
                           amount_among(totals->own->measure, row->total, totals->own->weight),
                           row->name, row->module);
    }
    for (guint i = 0; !rows && table->measure != MEASURE_TIME && i < table->notices->len; i++)
        print_wrapped(out, table->notices->pdata[i], fprintf(out, "  -"));
    return heading - 1;
}
