#include "views/wait_table.h"

#include "views/columns.h"
#include "views/own_table.h"
#include "views/source_file.h"
#include "views/totals.h"

enum {
    HEADING_LINES = 3, /* with the blank one before it */
    SOURCE_INDENT = 28,
    NARROWEST_NAME = 12,
    CALL_WIDTH = 40,
};

static double seconds_of(const WaitTotals *totals, uint64_t samples)
{
    return (double)samples / MAX(totals->working.frequency, 1);
}

static void print_idle(const WaitTotals *totals, FILE *out)
{
    uint64_t all = totals->idle_samples + profile_count(&totals->working);
    fprintf(out, "Set aside: %u idle %s (%.1f%% of samples). Shares are of the rest.\n",
            totals->idle_threads, totals->idle_threads == 1 ? "thread" : "threads",
            share(totals->idle_samples, all));
}

static void print_split(const WaitTotals *totals, FILE *out)
{
    uint64_t all = profile_count(&totals->working);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "Time: %.0f%% running", share(totals->running, all));
    bool is_shown[WAIT_KIND_COUNT] = {0};
    for (int place = 0; place < WAIT_KIND_COUNT; place++) {
        int most = -1;
        for (int i = 0; i < WAIT_KIND_COUNT; i++)
            if (!is_shown[i] && (most < 0 || totals->kinds[i] > totals->kinds[most]))
                most = i;
        is_shown[most] = true;
        g_autofree char *part =
            g_strdup_printf(", %.0f%% %s", share(totals->kinds[most], all) + 0.001,
                            most == WAIT_CPU ? "waiting for a CPU" : wait_kind_name(most));
        if (!is_worth_a_row(totals->kinds[most], all) ||
            (int)(text->len + strlen(part)) > page_width(out))
            break;
        g_string_append(text, part);
    }
    fprintf(out, "%s\n", text->str);
}

static char *place_of(const Profile *profile, const struct wait_row *row, int room)
{
    if (!row->function)
        return g_strdup_printf("(outside %s, in %s)",
                               profile->own_stands_in ? "the application" : "your code",
                               *row->process ? row->process : "some process");
    if (!row->file || !row->line)
        return function_fitted(row->function->name, room);
    g_autofree char *file = g_path_get_basename(row->file);
    g_autofree char *line = g_strdup_printf("%s:%u in ", file, row->line);
    g_autofree char *name =
        function_fitted(row->function->name, MAX(room - text_width(line), NARROWEST_NAME));
    return g_strconcat(line, name, NULL);
}

/* The line's text, or failing that what it calls; or NULL. */
static char *detail_of(const Profile *profile, const struct wait_row *row, char **folders)
{
    g_autofree char *path =
        row->file && row->line ? source_file_find(profile, row->file, folders) : NULL;
    g_autoptr(GPtrArray) source = path ? source_file_read(path) : NULL;
    if (source && row->line <= source->len)
        return g_strstrip(g_strdup(source->pdata[row->line - 1]));
    g_autofree char *call = row->call ? function_fitted(row->call, CALL_WIDTH) : NULL;
    return call ? g_strdup_printf("(in %s)", call) : NULL;
}

static void print_row(const WaitTotals *totals, const struct wait_row *row, FILE *out)
{
    int room =
        page_width(out) - fprintf(out, "%6.1f%% %8.2f  %-8s  ",
                                  share(row->samples, profile_count(&totals->working)),
                                  seconds_of(totals, row->samples), wait_kind_name(row->kind));
    g_autofree char *count =
        row->threads > 1 ? g_strdup_printf("  (%u threads)", row->threads) : g_strdup("");
    room -= text_width(count);
    g_autofree char *place = place_of(&totals->working, row, room);
    print_fitted(out, place, room);
    fprintf(out, "%s\n", count);
}

static void print_detail(const char *detail, FILE *out)
{
    fprintf(out, "%*s%s", SOURCE_INDENT, "", styled(out, STYLE_BLUE));
    print_fitted(out, detail, page_width(out) - SOURCE_INDENT);
    fprintf(out, "%s\n", styled(out, STYLE_PLAIN));
}

int wait_table_print(const WaitTotals *totals, char **folders, int height, FILE *out)
{
    if (2 * totals->running > profile_count(&totals->working))
        height -= OWN_TABLE_LEAST_HEIGHT;
    int used = totals->idle_samples > 0;
    if (used)
        print_idle(totals, out);
    const struct wait_row *rows = (const struct wait_row *)totals->rows->data;
    int count = 0, room = height - used - 1 - HEADING_LINES - 1;
    while (count < MIN((int)totals->rows->len, room) &&
           is_worth_a_row(rows[count].samples, profile_count(&totals->working)))
        count++;
    if (count == 0)
        return used;

    print_split(totals, out);
    print_title(out, "Waits");
    fprintf(out, "%7s %8s  %-8s  %s\n", "share", "seconds", "kind", "where");
    int spare = room - count;
    for (int i = 0; i < count; i++) {
        print_row(totals, &rows[i], out);
        g_autofree char *detail = spare > 0 ? detail_of(&totals->working, &rows[i], folders) : NULL;
        if (detail)
            print_detail(detail, out);
        spare -= detail != NULL;
    }
    fputc('\n', out);
    return height - spare;
}

json_t *waits_json(const Profile *profile)
{
    g_autoptr(WaitTotals) totals = wait_totals_new(profile);
    json_t *rows = json_array(), *kinds = json_object();
    for (guint i = 0; i < totals->rows->len; i++) {
        const struct wait_row *row = &g_array_index(totals->rows, struct wait_row, i);
        json_array_append_new(
            rows, json_pack("{ss ss? ss? so ss? ss? sI sI}", "kind", wait_kind_name(row->kind),
                            "function", row->function ? row->function->name : NULL, "file",
                            row->file, "line", row->line ? json_integer(row->line) : json_null(),
                            "call", row->call, "process", row->process, "samples",
                            (json_int_t)row->samples, "threads", (json_int_t)row->threads));
    }
    for (enum wait_kind i = 0; i < WAIT_KIND_COUNT; i++)
        json_object_set_new(kinds, wait_kind_name(i), json_integer((json_int_t)totals->kinds[i]));
    return json_pack("{so so s{sI sI}}", "waits", rows, "wait_kinds", kinds, "idle", "threads",
                     (json_int_t)totals->idle_threads, "samples", (json_int_t)totals->idle_samples);
}
