#include "views/span_table.h"

#include <inttypes.h>

#include "views/columns.h"
#include "views/span_totals.h"
#include "views/totals.h"

enum {
    SHOWN_ROWS = 30, /* in all, or of each thread */
    THREAD_NAME_WIDTH = 40
};

static int print_duration(FILE *out, uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return fprintf(out, " %5.*f %-2s", decimals, value, units[unit]);
}

static void print_span(const Profile *profile, const struct span_total *row, FILE *out)
{
    int used = fprintf(out, "%9" PRIu64, row->count);
    const uint64_t times[] = {row->total, row->self, row->median, row->p99, row->max};
    uint64_t ended = row->count - row->unfinished, whole = ended - row->end_lost;
    const uint64_t counts[] = {ended, ended, whole, whole, ended};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        used += counts[i] ? print_duration(out, times[i]) : fprintf(out, " %5s   ", "-");
    if (row->thread)
        used +=
            fprintf(out, " %5.1f%%", share(row->covered, profile->end_time - profile->start_time));
    print_fitted(out, row->name, page_width(out) - used - fprintf(out, "  "));
    fputc('\n', out);
    if (row->unfinished)
        fprintf(out, "%11s%" PRIu64 " unfinished, and so not timed\n", "", row->unfinished);
    if (row->end_lost)
        fprintf(out, "%11s%" PRIu64 " timed only until the end was lost\n", "", row->end_lost);
}

static void print_instant(const Profile *profile G_GNUC_UNUSED, const struct span_total *row,
                          FILE *out)
{
    print_fitted(out, row->name, page_width(out) - fprintf(out, "%9" PRIu64 "  ", row->count));
    fputc('\n', out);
}

static void print_rows(const Profile *profile, const GArray *array,
                       void (*print_row)(const Profile *, const struct span_total *, FILE *),
                       FILE *out)
{
    const struct span_total *rows = (const struct span_total *)array->data;
    for (guint first = 0, end = 0; first < array->len; first = end) {
        const struct thread *thread = rows[first].thread;
        if (thread) {
            fprintf(out, "thread %" PRIu64 "%s", thread->tid, *thread->name ? " " : "");
            print_fitted(out, thread->name, THREAD_NAME_WIDTH);
            fputc('\n', out);
        }
        for (; end < array->len && rows[end].thread == thread; end++)
            if (end - first < SHOWN_ROWS)
                print_row(profile, &rows[end], out);
        if (end - first > SHOWN_ROWS)
            fprintf(out, "  ... and %u more; --json has them all\n", end - first - SHOWN_ROWS);
    }
}

void print_spans(const Profile *profile, bool by_thread, FILE *out)
{
    g_autoptr(GArray) rows = span_totals(profile, by_thread);
    if (rows->len == 0)
        return;
    print_title(out, "Spans");
    fprintf(out, "%9s %8s %8s %8s %8s %8s%s  name\n", "count", "total", "self", "median", "p99",
            "max", by_thread ? "  share" : "");
    print_rows(profile, rows, print_span, out);
}

void print_instants(const Profile *profile, bool by_thread, FILE *out)
{
    g_autoptr(GArray) rows = instant_totals(profile, by_thread);
    if (rows->len == 0)
        return;
    print_title(out, "Instants");
    fprintf(out, "%9s  name\n", "count");
    print_rows(profile, rows, print_instant, out);
}
