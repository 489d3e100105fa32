/* The report for a person: a heading, and then a table for each way to look at the samples. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "views/allocation_table.h"
#include "views/call_tree.h"
#include "views/columns.h"
#include "views/function_rows.h"
#include "views/labels.h"
#include "views/memory_peaks.h"
#include "views/own_table.h"
#include "views/report.h"
#include "views/span_table.h"
#include "views/wait_table.h"

enum {
    FIRST_SCREEN = 24, /* lines */
    SHOWN_FUNCTIONS = 20,
    SHOWN_THREADS = 16,
    SHOWN_PROCESSES = 10,
    THREAD_NAME_WIDTH = 16, /* at least */
    WIDTH_BESIDE_THREAD_NAME = 50,
};

static void print_heading(const Profile *profile, const Totals *totals, FILE *out)
{
    if (*profile->command) {
        g_autofree char *title = short_title(profile);
        print_fitted(out, title, page_width(out));
        fputc('\n', out);
    }
    if (profile->filter) {
        print_fitted(out, profile->filter, page_width(out) - fprintf(out, "Filtered by "));
        fputc('\n', out);
    }
    g_autofree char *summary = profile_summary(profile);
    fprintf(out, "%s%s", summary, totals->samples ? " (" : ".\n");
    if (totals->samples == 0)
        return;
    print_fitted(out, profile->engine, THREAD_NAME_WIDTH);
    fprintf(out, " engine)\n%.1f%% of %s", percent_down(totals->whole_weight, totals->weight),
            profile->measure == MEASURE_TIME ? "stacks are whole" : "bytes have whole stacks");
    if (share(totals->inferred_weight, totals->weight) >= 0.05)
        fprintf(out, "; %.1f%% needed a rule inferred from instructions",
                share(totals->inferred_weight, totals->weight));
    fputc('\n', out);
}

/* Of a whole recording: its threads together were on a CPU for less than half of it. */
static bool has_mostly_waited(const Profile *profile)
{
    uint64_t duration = profile->end_time - profile->start_time;
    return profile->measure == MEASURE_TIME && !profile->wall && !profile->filter &&
           !profile->warning && profile->frequency > 0 && duration >= SECOND / 4 &&
           profile_count(profile) * (SECOND / profile->frequency) < duration / 2;
}

static void print_own_code(const WaitTotals *waits, char **folders, FILE *out)
{
    const Profile *profile = &waits->working;
    int height = FIRST_SCREEN - 2 - (*profile->command != '\0') - (profile->filter != NULL) -
                 has_mostly_waited(profile) - (profile->allocations->len > 0) -
                 has_memory_peak(profile);
    int left = height - wait_table_print(waits, folders, height, out);
    height = left >= OWN_TABLE_LEAST_HEIGHT ? left : height; /* or else it has the next screen */
    g_autoptr(OwnTotals) own = own_totals_new();
    own_totals_add(own, profile);
    own_totals_read_source(own, profile, folders, OWN_TABLE_MOST_LINES);
    own_table_print(own, page_width(out), height, out);
}

/* The user's functions have a row however many come before them. */
static void print_functions(const Profile *profile, const Totals *totals, const GArray *functions,
                            bool by_self, FILE *out)
{
    g_autofree char *title =
        g_strdup_printf("Hottest functions by %s %s%s", by_self ? "self" : "total",
                        profile->measure == MEASURE_TIME ? "time" : "bytes",
                        by_self ? "" : ", less those that only call one other");
    print_title(out, title);
    print_function_heading(out, page_width(out));
    for (guint i = 0, shown = 0; i < functions->len && shown < 2 * SHOWN_FUNCTIONS; i++) {
        const struct function_total *row = &g_array_index(functions, struct function_total, i);
        if (i > 0 && !is_worth_a_row(by_self ? row->self : row->total, totals->weight))
            break;
        if (i >= SHOWN_FUNCTIONS && (!row->function->is_own || profile->own_stands_in))
            continue;
        shown++;
        g_autofree char *home = function_home(profile, row->function);
        print_function_row(
            out, page_width(out), amount_among(profile->measure, row->self, totals->weight),
            amount_among(profile->measure, row->total, totals->weight), row->function->name, home);
    }
}

static int compare_totals(const void *one, const void *other)
{
    return compare_descending(((const struct function_total *)one)->total,
                              ((const struct function_total *)other)->total);
}

/* A caller's calls so far, each of which has either backed one callee or cancelled a call to it. */
struct election {
    uint32_t callee;
    uint64_t lead;
};

static void vote(struct election *election, uint32_t callee, uint64_t weight)
{
    if (callee == election->callee)
        election->lead += weight;
    else if (weight <= election->lead)
        election->lead -= weight;
    else
        *election = (struct election){callee, weight - election->lead};
}

/*
 * A runtime's start-up frames are in every stack, and would fill the table. They are known by one
 * callee's lead over all the others, which Boyer and Moore's vote finds without a table of calls.
 */
static GArray *by_total(const Profile *profile, const Totals *totals)
{
    g_autofree struct election *elections = g_new0(struct election, profile->functions->len);
    const struct function *first = PROFILE_AT(profile, functions, function, 0);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        for (uint32_t depth = 1; totals->by_stack[i] > 0 && depth < stack->depth; depth++)
            vote(&elections[function_at(profile, stack, depth - 1)],
                 function_at(profile, stack, depth), totals->by_stack[i]);
    }
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct function_total));
    for (guint i = 0; i < totals->functions->len; i++) {
        const struct function_total *row =
            &g_array_index(totals->functions, struct function_total, i);
        if (elections[row->function - first].lead * 100 < row->total * 98 ||
            row->self * 100 >= totals->weight || (row->function->is_own && !profile->own_stands_in))
            g_array_append_val(functions, *row);
    }
    g_array_sort(functions, compare_totals);
    return functions;
}

/* A build runs hundreds of processes, so those of one name share a row. */
static void print_processes(enum measure measure, const Totals *totals, FILE *out)
{
    g_autoptr(GArray) rows = process_totals(totals);
    const struct process_total *all = (const struct process_total *)rows->data;
    if (rows->len == 1 && all->count == 1)
        return;
    print_title(out, "Processes");
    fprintf(out, "%9s %7s %7s  name\n", measure_unit(measure), "share", "count");
    guint i = 0;
    for (; i < MIN(rows->len, SHOWN_PROCESSES) &&
           (i == 0 || is_worth_a_row(all[i].weight, totals->weight));
         i++) {
        int used = fprintf(out, "%9s %6.1f%% %7u  ", amount_of(measure, all[i].weight).text,
                           share(all[i].weight, totals->weight), all[i].count);
        print_fitted(out, all[i].name, page_width(out) - used);
        fputc('\n', out);
    }
    if (rows->len > i)
        fprintf(out, "  ... and %u more\n", rows->len - i);
}

static void print_threads(enum measure measure, const Totals *totals, FILE *out)
{
    const struct thread_total *rows = (const struct thread_total *)totals->threads->data;
    guint count = 0;
    int name_width = THREAD_NAME_WIDTH;
    for (; count < MIN(totals->threads->len, SHOWN_THREADS) &&
           (count == 0 || is_worth_a_row(rows[count].weight, totals->weight));
         count++)
        name_width = CLAMP(text_width(rows[count].thread->name), name_width,
                           page_width(out) - WIDTH_BESIDE_THREAD_NAME);
    print_title(out, "Threads");
    fprintf(out, "%9s %7s %7s %8s  %-*s %s\n", measure_unit(measure), "share", "whole", "tid",
            name_width, "name", "hottest");
    for (guint i = 0; i < count; i++) {
        const struct thread_total *row = &rows[i];
        int used = fprintf(out, "%9s %6.1f%% %6.1f%% %8" PRIu64 "  ",
                           amount_of(measure, row->weight).text, share(row->weight, totals->weight),
                           percent_down(row->whole_weight, row->weight), row->thread->tid);
        print_padded(out, row->thread->name, name_width);
        fputc(' ', out);
        print_function(out, row->hottest->name, page_width(out) - used - name_width - 1);
        fputc('\n', out);
    }
    if (totals->threads->len > count)
        fprintf(out, "  ... and %u more\n", totals->threads->len - count);
}

static void print_reasons(const char *title, enum measure measure, const GArray *reasons, FILE *out)
{
    if (reasons->len > 0)
        print_title(out, title);
    for (guint i = 0; i < reasons->len; i++) {
        const struct loss *loss = &g_array_index(reasons, struct loss, i);
        print_fitted(out, loss->reason,
                     page_width(out) - fprintf(out, "%9s  ", amount_of(measure, loss->count).text));
        fputc('\n', out);
    }
}

/* Threads with nothing to do would bury the rest. */
static void print_work(const Profile *whole, const Totals *all, char **source_folders, FILE *out)
{
    g_autoptr(WaitTotals) waits = wait_totals_new(whole);
    const Profile *profile = &waits->working;
    g_autoptr(Totals) fewer = waits->idle_samples ? totals_new(profile) : NULL;
    const Totals *totals = fewer ?: all;
    print_own_code(waits, source_folders, out);
    print_types(whole, out);
    g_autoptr(GArray) with_total = by_total(profile, totals);
    print_functions(profile, totals, totals->functions, true, out);
    print_functions(profile, totals, with_total, false, out);
    print_call_tree(profile, totals, out);
}

void report_text(const Profile *profile, bool by_thread, char **source_folders, FILE *out)
{
    g_autoptr(Totals) totals = totals_new(profile);
    print_heading(profile, totals, out);
    print_memory_peak(profile, out);
    if (has_mostly_waited(profile))
        fputs("It mostly waited, which `unspool record --wall` would show.\n", out);
    print_allocation_rate(profile, out);
    if (totals->samples > 0) {
        print_work(profile, totals, source_folders, out);
        print_processes(profile->measure, totals, out);
        print_threads(profile->measure, totals, out);
    }
    print_spans(profile, by_thread, out);
    print_instants(profile, by_thread, out);
    print_reasons("Why stacks are incomplete", profile->measure, totals->incomplete_weights, out);
    print_reasons("Lost", MEASURE_TIME, profile->losses, out);
    if (profile->notices->len > 0)
        print_title(out, "The recorder said");
    for (guint i = 0; i < profile->notices->len; i++)
        print_wrapped(out, profile->notices->pdata[i], fprintf(out, "  -"));
}
