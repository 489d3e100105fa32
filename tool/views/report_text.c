/* The report for a person: a heading, and then a table for each way to look at the samples. */
#include <inttypes.h>

#include "base/text.h"
#include "views/call_tree.h"
#include "views/columns.h"
#include "views/function_rows.h"
#include "views/labels.h"
#include "views/report.h"
#include "views/span_table.h"

enum {
    SHOWN_FUNCTIONS = 20,
    SHOWN_THREADS = 16,
    SHOWN_PROCESSES = 10,
    THREAD_NAME_WIDTH = 16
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
    fprintf(out, " engine)\n%.1f%% of stacks are whole",
            percent_down(totals->whole, totals->samples));
    if (share(totals->inferred, totals->samples) >= 0.05)
        fprintf(out, "; %.1f%% needed a rule inferred from instructions",
                share(totals->inferred, totals->samples));
    fputc('\n', out);
}

static void print_functions(const Profile *profile, const Totals *totals, const char *title,
                            const GArray *functions, FILE *out)
{
    print_title(out, title);
    print_function_heading(out, page_width(out));
    for (guint i = 0; i < MIN(functions->len, SHOWN_FUNCTIONS); i++) {
        const struct function_total *row = &g_array_index(functions, struct function_total, i);
        g_autofree char *home = function_home(profile, row->function);
        print_function_row(out, page_width(out), share(row->self, totals->samples),
                           share(row->total, totals->samples), row->function->name, home);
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

static void vote(struct election *election, uint32_t callee, uint64_t samples)
{
    if (callee == election->callee)
        election->lead += samples;
    else if (samples <= election->lead)
        election->lead -= samples;
    else
        *election = (struct election){callee, samples - election->lead};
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
            row->self * 100 >= totals->samples)
            g_array_append_val(functions, *row);
    }
    g_array_sort(functions, compare_totals);
    return functions;
}

/* A build runs hundreds of processes, so those of one name share a row. */
static void print_processes(const Totals *totals, FILE *out)
{
    g_autoptr(GArray) rows = process_totals(totals);
    const struct process_total *all = (const struct process_total *)rows->data;
    if (rows->len == 1 && all->count == 1)
        return;
    print_title(out, "Processes");
    fprintf(out, "%9s %7s %7s  name\n", "samples", "share", "count");
    for (guint i = 0; i < MIN(rows->len, SHOWN_PROCESSES); i++) {
        int used = fprintf(out, "%9" PRIu64 " %6.1f%% %7u  ", all[i].samples,
                           share(all[i].samples, totals->samples), all[i].count);
        print_fitted(out, all[i].name, page_width(out) - used);
        fputc('\n', out);
    }
    if (rows->len > SHOWN_PROCESSES)
        fprintf(out, "  ... and %u more\n", rows->len - SHOWN_PROCESSES);
}

static void print_threads(const Totals *totals, FILE *out)
{
    print_title(out, "Threads");
    fprintf(out, "%9s %7s %7s %8s  %-*s %s\n", "samples", "share", "whole", "tid",
            THREAD_NAME_WIDTH, "name", "hottest");
    for (guint i = 0; i < MIN(totals->threads->len, SHOWN_THREADS); i++) {
        const struct thread_total *row = &g_array_index(totals->threads, struct thread_total, i);
        int used = fprintf(out, "%9" PRIu64 " %6.1f%% %6.1f%% %8" PRIu64 "  ", row->samples,
                           share(row->samples, totals->samples),
                           percent_down(row->whole, row->samples), row->thread->tid);
        print_padded(out, row->thread->name, THREAD_NAME_WIDTH);
        fputc(' ', out);
        print_function(out, row->hottest->name, page_width(out) - used - THREAD_NAME_WIDTH - 1);
        fputc('\n', out);
    }
    if (totals->threads->len > SHOWN_THREADS)
        fprintf(out, "  ... and %u more\n", totals->threads->len - SHOWN_THREADS);
}

static void print_reasons(const char *title, const GArray *reasons, FILE *out)
{
    if (reasons->len > 0)
        print_title(out, title);
    for (guint i = 0; i < reasons->len; i++) {
        const struct loss *loss = &g_array_index(reasons, struct loss, i);
        print_fitted(out, loss->reason,
                     page_width(out) - fprintf(out, "%9" PRIu64 "  ", loss->count));
        fputc('\n', out);
    }
}

void report_text(const Profile *profile, bool by_thread, FILE *out)
{
    g_autoptr(Totals) totals = totals_new(profile);
    print_heading(profile, totals, out);
    if (totals->samples > 0) {
        g_autoptr(GArray) with_self = g_array_copy(totals->functions);
        while (g_array_index(with_self, struct function_total, with_self->len - 1).self == 0)
            g_array_set_size(with_self, with_self->len - 1);
        g_autoptr(GArray) with_total = by_total(profile, totals);
        print_functions(profile, totals, "Hottest functions by self time", with_self, out);
        print_functions(profile, totals,
                        "Hottest functions by total time, less those that only call one other",
                        with_total, out);
        print_call_tree(profile, totals, out);
        print_processes(totals, out);
        print_threads(totals, out);
    }
    print_spans(profile, by_thread, out);
    print_instants(profile, by_thread, out);
    print_reasons("Why stacks are incomplete", totals->incomplete, out);
    print_reasons("Lost", profile->losses, out);
    if (profile->notices->len > 0)
        print_title(out, "The recorder said");
    for (guint i = 0; i < profile->notices->len; i++)
        print_wrapped(out, profile->notices->pdata[i], fprintf(out, "  -"));
}
