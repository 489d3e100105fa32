#include "views/own_table.h"

#include "views/amounts.h"
#include "views/columns.h"
#include "views/totals.h"

enum {
    HEADING_LINES = 3, /* of a table, with the blank one before it */
    NARROWEST_NAME = 12,
    LEAST_COLUMN_PERCENT = 1,
    LEAST_CALLEE_PERCENT = 33, /* of its line */
    LEAST_REST_PERCENT = 10,
    CALLEE_WIDTH = 32,
    SOURCE_INDENT = 9,
};

#define OPERATORS "+-*/^%<>=!&|" /* which the line shows as well */

struct table {
    const OwnTotals *totals;
    bool columns[ACTIVITY_COUNT];
    int width;
    FILE *out;
};

static void print_split(const OwnTotals *totals, int width, FILE *out)
{
    g_autoptr(GString) text = g_string_new("Activity:");
    bool is_shown[ACTIVITY_COUNT] = {0};
    for (int place = 0; place < ACTIVITY_COUNT; place++) {
        int most = -1;
        for (int i = 0; i < ACTIVITY_COUNT; i++)
            if (!is_shown[i] && (most < 0 || totals->activities[i] > totals->activities[most]))
                most = i;
        is_shown[most] = true;
        if (is_worth_a_row(totals->activities[most], totals->weight))
            g_string_append_printf(text, "%s %.0f%% %s", place ? "," : "",
                                   share(totals->activities[most], totals->weight) + 0.001,
                                   activity_name(most));
    }
    print_fitted(out, text->str, width);
    fputc('\n', out);
}

static GPtrArray *known_lines(const OwnTotals *totals)
{
    GPtrArray *rows = own_rows(totals->lines, totals->weight);
    for (guint i = rows->len; i-- > 0;)
        if (((struct own_row *)rows->pdata[i])->line == 0)
            g_ptr_array_remove_index(rows, i);
    return rows;
}

static int column_width(enum activity activity)
{
    return MAX((int)strlen(activity_name(activity)), (int)strlen("100.0%"));
}

static struct amount amount(const struct table *self, uint64_t weight)
{
    return amount_among(self->totals->measure, weight, self->totals->weight);
}

/* Bytes have their share beside them. Without a row, it gives the columns' names. */
static GString *start_row(const struct table *self, const struct own_row *row, bool has_total)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%7s ", row ? amount(self, row->self).text : "self");
    if (self->totals->measure != MEASURE_TIME && row)
        g_string_append_printf(text, "%6.1f%% ", share(row->self, self->totals->weight));
    else if (self->totals->measure != MEASURE_TIME)
        g_string_append(text, "  share ");
    if (has_total)
        g_string_append_printf(text, "%7s ", row ? amount(self, row->total).text : "total");
    return g_string_append_c(text, ' ');
}

/* The room for a row's name, between its own shares and those of the activities. */
static int room_after(const struct table *self, const GString *start)
{
    int room = self->width - (int)start->len;
    for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
        room -= self->columns[i] ? 1 + column_width(i) : 0;
    return MAX(room, NARROWEST_NAME);
}

/* Without a row, it prints the columns' names. */
static void finish_row(const struct table *self, GString *text, const char *name,
                       const struct own_row *row)
{
    int padding = room_after(self, text) - text_width(name);
    g_string_append_printf(text, "%s%*s", name, MAX(padding, 0), "");
    for (enum activity i = 0; i < ACTIVITY_COUNT; i++) {
        if (!self->columns[i])
            continue;
        if (row && is_worth_a_row(row->activities[i], self->totals->weight))
            g_string_append_printf(text, " %*.1f%%", column_width(i) - 1,
                                   share(row->activities[i], self->totals->weight));
        else
            g_string_append_printf(text, " %*s", column_width(i), row ? "" : activity_name(i));
    }
    fprintf(self->out, "%s\n", g_strchomp(text->str));
}

static void print_heading(const struct table *self, bool has_total, const char *name)
{
    g_autoptr(GString) text = start_row(self, NULL, has_total);
    finish_row(self, text, name, NULL);
}

static const char *file_name(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path;
}

/* Such as a runtime's start, and its own threads. */
static struct own_row rest_of(const OwnTotals *totals)
{
    struct own_row rest = {0};
    for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
        rest.total = rest.self += rest.activities[i] = totals->outside[i];
    return rest;
}

static bool has_large_rest(const OwnTotals *totals)
{
    return share(rest_of(totals).self, totals->weight) >= LEAST_REST_PERCENT;
}

static void print_function_of(const struct table *self, const struct own_row *row, const char *name)
{
    g_autoptr(GString) text = start_row(self, row, true);
    int room = room_after(self, text);
    g_autofree char *with_file = g_strdup_printf("%s  (%s)", name, file_name(row->file) ?: "");
    g_autofree char *fitted = function_fitted(name, room);
    finish_row(self, text, row->file && text_width(with_file) <= room ? with_file : fitted, row);
}

static void print_functions(const struct table *self, const GPtrArray *rows, int count)
{
    bool stands_in = self->totals->stands_in;
    static const char *const endings[MEASURE_COUNT] = {"the work below them",
                                                       "what was allocated below them",
                                                       "what is left of their allocations"};
    g_autofree char *title =
        g_strdup_printf("%s functions, with %s", stands_in ? "The application's" : "Your",
                        endings[self->totals->measure]);
    print_title(self->out, title);
    print_heading(self, true, "function");
    for (int i = 0; i < count; i++)
        print_function_of(self, rows->pdata[i], ((struct own_row *)rows->pdata[i])->name);
    struct own_row rest = rest_of(self->totals);
    if (has_large_rest(self->totals))
        print_function_of(self, &rest,
                          stands_in ? "(outside the application)" : "(outside your code)");
}

/* The library function that has much of a line's time, or NULL. */
static const char *main_callee(const struct own_row *row, size_t *weight)
{
    const char *best = NULL;
    size_t most = 0;
    GHashTableIter all;
    if (row->callees)
        g_hash_table_iter_init(&all, row->callees);
    for (void *name, *count; row->callees && g_hash_table_iter_next(&all, &name, &count);)
        if (GPOINTER_TO_SIZE(count) > most ||
            (GPOINTER_TO_SIZE(count) == most && g_strcmp0(name, best) < 0)) {
            most = GPOINTER_TO_SIZE(count);
            best = name;
        }
    *weight = most;
    return best && share(most, row->self) >= LEAST_CALLEE_PERCENT && best[strspn(best, OPERATORS)]
               ? best
               : NULL;
}

static void print_source(const struct table *self, const struct own_row *row)
{
    size_t weight;
    const char *callee = main_callee(row, &weight);
    if (!row->text && !callee)
        return;
    int room = self->width - fprintf(self->out, "%*s", SOURCE_INDENT, "");
    g_autofree char *name =
        function_fitted(callee ?: "", row->text ? CALLEE_WIDTH : 2 * CALLEE_WIDTH - NARROWEST_NAME);
    g_autofree char *remark =
        g_strdup_printf("%s(%s in %s)", row->text ? "  " : "", amount(self, weight).text, name);
    room -= callee ? text_width(remark) : 0;
    fputs(styled(self->out, STYLE_BLUE), self->out);
    print_fitted(self->out, row->text ?: "", MAX(room, NARROWEST_NAME));
    fprintf(self->out, "%s%s\n", styled(self->out, STYLE_PLAIN), callee ? remark : "");
}

static void print_line(const struct table *self, const struct own_row *row)
{
    g_autoptr(GString) text = start_row(self, row, false);
    int room = room_after(self, text);
    g_autofree char *place = g_strdup_printf("%s:%u", file_name(row->file) ?: "?", row->line);
    int left = room - text_width(place) - (int)strlen(" in ");
    g_autofree char *name = function_fitted(row->name, MAX(left, NARROWEST_NAME));
    g_autofree char *whole = text_width(name) <= left ? g_strconcat(place, " in ", name, NULL)
                                                      : text_fitted(place, room);
    finish_row(self, text, whole, row);
    print_source(self, row);
}

static int height_of(const struct own_row *line)
{
    return line->text || main_callee(line, &(size_t){0}) ? 2 : 1;
}

static void choose_columns(struct table *self, const GPtrArray *functions, int count)
{
    struct own_row rest = rest_of(self->totals);
    for (enum activity i = ACTIVITY_CODE + 1; i < ACTIVITY_COUNT; i++)
        self->columns[i] = share(rest.activities[i], self->totals->weight) >= LEAST_REST_PERCENT;
    for (int row = 0; row < count; row++)
        for (enum activity i = ACTIVITY_CODE + 1; i < ACTIVITY_COUNT; i++)
            self->columns[i] |= share(((struct own_row *)functions->pdata[row])->activities[i],
                                      self->totals->weight) >= LEAST_COLUMN_PERCENT;
}

int own_table_print(const OwnTotals *totals, int width, int height, FILE *out)
{
    print_split(totals, width, out);
    g_autoptr(GPtrArray) functions = own_rows(totals->functions, totals->weight);
    g_autoptr(GPtrArray) lines = known_lines(totals);
    if (functions->len == 0)
        return 1;

    /* The two tables take turns at the room that is left. */
    int used = 1 + HEADING_LINES * (lines->len ? 2 : 1) + has_large_rest(totals);
    guint function_count = 0, line_count = 0;
    for (int before = 0; used > before;) {
        before = used;
        if (function_count < functions->len && (used < height || function_count == 0)) {
            function_count++;
            used++;
        }
        if (line_count < MIN(lines->len, OWN_TABLE_MOST_LINES) &&
            (used + height_of(lines->pdata[line_count]) <= height || line_count == 0))
            used += height_of(lines->pdata[line_count++]);
    }
    struct table self = {totals, .width = width, out};
    choose_columns(&self, functions, (int)function_count);
    print_functions(&self, functions, (int)function_count);
    if (line_count == 0)
        return used;
    print_title(out, totals->stands_in ? "Its hottest lines" : "Your hottest lines");
    print_heading(&self, false, "line");
    for (guint i = 0; i < line_count; i++)
        print_line(&self, lines->pdata[i]);
    return used;
}
