#include "top/function_table.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/loss.h"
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

void function_table_init(struct function_table *table, enum function_table_order order)
{
    *table = (struct function_table){sums_new(), sums_new(), .order = order};
}

void function_table_clear(struct function_table *table)
{
    sums_clear(&table->latest);
    sums_clear(&table->all);
    g_free(table->title);
}

static void sums_add(struct function_totals *sums, const Profile *period, const Totals *totals)
{
    own_totals_add(sums->own, period);
    own_totals_read_source(sums->own, period, NULL, OWN_TABLE_MOST_LINES);
    sums->samples += totals->samples;
    sums->whole += totals->whole;
    sums->duration += period->end_time - period->start_time;
    for (guint i = 0; i < period->losses->len; i++)
        if (loss_unit_of(PROFILE_AT(period, losses, loss, i)->reason) == UNIT_SAMPLES)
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

void function_table_add(struct function_table *table, const Profile *period)
{
    g_autoptr(Totals) totals = totals_new(period);
    sums_clear(&table->latest);
    table->latest = sums_new();
    sums_add(&table->latest, period, totals);
    sums_add(&table->all, period, totals);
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

int function_table_print(const struct function_table *table, int width, int height, FILE *out)
{
    const struct function_totals *totals = table->shows_all ? &table->all : &table->latest;
    g_autofree char *summary = g_strdup_printf(
        "%" PRIu64 " samples in %s %.1f s, %.1f%% whole, %" PRIu64 " lost; by %s", totals->samples,
        table->shows_all ? "all" : "the last", (double)totals->duration / SECOND,
        percent_down(totals->whole, totals->samples), totals->lost,
        function_table_order_names[table->order]);
    print_line(table->title ? table->title : "Waiting for the first samples...", width, out);
    print_line(totals->samples ? summary
               : table->title  ? "No samples: it is idle. --wall shows where it waits."
                               : "",
               width, out);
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
    return heading - 1;
}
