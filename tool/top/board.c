#include "top/board.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "views/columns.h"
#include "views/function_rows.h"
#include "views/labels.h"
#include "views/totals.h"

const char *const board_order_names[ORDER_COUNT] = {"self", "total", "name"};

struct row {
    char *name, *module;
    uint64_t self, total;
};

static void free_row(void *element)
{
    struct row *row = element;
    g_free(row->name);
    g_free(row->module);
    g_free(row);
}

static struct ledger ledger_new(void)
{
    return (struct ledger){g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_row)};
}

void board_init(struct board *board, enum board_order order)
{
    *board = (struct board){ledger_new(), ledger_new(), .order = order};
}

void board_clear(struct board *board)
{
    g_hash_table_unref(board->latest.rows);
    g_hash_table_unref(board->all.rows);
    g_free(board->title);
}

static void ledger_add(struct ledger *ledger, const Profile *period, const Totals *totals)
{
    ledger->samples += totals->samples;
    ledger->whole += totals->whole;
    ledger->duration += period->end_time - period->start_time;
    for (guint i = 0; i < period->losses->len; i++)
        ledger->lost += PROFILE_AT(period, losses, loss, i)->count;
    for (guint i = 0; i < totals->functions->len; i++) {
        const struct function_total *counts =
            &g_array_index(totals->functions, struct function_total, i);
        const struct function *function = counts->function;
        struct row *row = g_hash_table_lookup(ledger->rows, function->name);
        if (!row) {
            row = g_new(struct row, 1);
            *row = (struct row){g_strdup(function->name), function_home(period, function)};
            g_hash_table_insert(ledger->rows, row->name, row);
        }
        row->self += counts->self;
        row->total += counts->total;
    }
}

void board_add(struct board *board, const Profile *period)
{
    g_autoptr(Totals) totals = totals_new(period);
    g_hash_table_unref(board->latest.rows);
    board->latest = ledger_new();
    ledger_add(&board->latest, period, totals);
    ledger_add(&board->all, period, totals);
    if (!board->title)
        board->title = short_title(period);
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

void board_print(const struct board *board, int width, int height, FILE *out)
{
    const struct ledger *ledger = board->shows_all ? &board->all : &board->latest;
    g_autofree char *summary = g_strdup_printf(
        "%" PRIu64 " samples in %s %.1f s, %.1f%% whole, %" PRIu64 " lost; by %s", ledger->samples,
        board->shows_all ? "all" : "the last", (double)ledger->duration / SECOND,
        percent_down(ledger->whole, ledger->samples), ledger->lost,
        board_order_names[board->order]);
    print_line(board->title ? board->title : "Waiting for the first samples...", width, out);
    print_line(ledger->samples ? summary
               : board->title  ? "No samples: it is idle. --wall shows where it waits."
                               : "",
               width, out);
    fputc('\n', out);
    print_function_heading(out, width);

    g_autoptr(GList) rows = g_list_sort_with_data(g_hash_table_get_values(ledger->rows),
                                                  compare_rows, GINT_TO_POINTER(board->order));
    for (const GList *link = rows; link && height-- > BOARD_HEADING_LINES; link = link->next) {
        const struct row *row = link->data;
        print_function_row(out, width, share(row->self, ledger->samples),
                           share(row->total, ledger->samples), row->name, row->module);
    }
}
