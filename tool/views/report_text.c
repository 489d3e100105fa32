#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "views/call_tree.h"
#include "views/columns.h"
#include "views/report.h"
#include "views/span_table.h"

enum {
    SHOWN_FUNCTIONS = 20,
    SHOWN_THREADS = 16,
    MODULE_WIDTH = 20,
    THREAD_NAME_WIDTH = 16
};

static void print_heading(const Profile *profile, const Totals *totals, FILE *out)
{
    if (*profile->command) {
        print_fitted(out, profile->command, PAGE_WIDTH);
        fputc('\n', out);
    }
    if (profile->filter) {
        print_fitted(out, profile->filter, PAGE_WIDTH - fprintf(out, "Filtered by "));
        fputc('\n', out);
    }
    if (totals->samples == 0) {
        fputs(profile->filter ? "No samples match.\n" : "There are no samples in this recording.\n",
              out);
        return;
    }
    fprintf(out, "%" PRIu64 " samples of %s time at %u Hz over %.1f s (", totals->samples,
            profile->wall ? "wall" : "CPU", profile->frequency,
            (double)(profile->end_time - profile->start_time) / SECOND);
    print_fitted(out, profile->engine, THREAD_NAME_WIDTH);
    fprintf(out, " engine)\n%.1f%% of stacks are whole",
            percent_down(totals->whole, totals->samples));
    if (totals->inferred)
        fprintf(out, "; %.1f%% needed a rule inferred from instructions",
                share(totals->inferred, totals->samples));
    fputc('\n', out);
}

static void print_functions(const Profile *profile, const Totals *totals, const char *title,
                            const GArray *functions, FILE *out)
{
    fprintf(out, "\n%s\n", title);
    int name_width = PAGE_WIDTH - fprintf(out, "   self   total  ") - MODULE_WIDTH - 1;
    fprintf(out, "%-*s module\n", name_width, "function");
    for (guint i = 0; i < MIN(functions->len, SHOWN_FUNCTIONS); i++) {
        const struct function_total *row = &g_array_index(functions, struct function_total, i);
        fprintf(out, "%6.1f%% %6.1f%%  ", share(row->self, totals->samples),
                share(row->total, totals->samples));
        print_padded(out, row->function->name, name_width);
        g_autofree char *module = g_path_get_basename(
            PROFILE_AT(profile, modules, profile_module, row->function->module)->path);
        fputc(' ', out);
        print_fitted(out, row->function->kind == FRAME_MARKER ? "-" : module, MODULE_WIDTH);
        fputc('\n', out);
    }
}

static int compare_totals(const void *one, const void *other)
{
    return compare_descending(((const struct function_total *)one)->total,
                              ((const struct function_total *)other)->total);
}

/* A runtime's start-up frames are in every stack, and would fill the table. */
static GArray *by_total(const Profile *profile, const Totals *totals)
{
    g_autofree uint64_t *hands_on = g_new0(uint64_t, profile->functions->len);
    g_autoptr(GHashTable) calls = g_hash_table_new(NULL, NULL);
    const struct function *first = PROFILE_AT(profile, functions, function, 0);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct stack *stack = PROFILE_AT(profile, stacks, stack, i);
        for (uint32_t depth = 1; depth < stack->depth; depth++) {
            size_t caller = profile_function_of(profile, stack->frames[depth - 1]) - first;
            size_t callee = profile_function_of(profile, stack->frames[depth]) - first;
            void *key = GSIZE_TO_POINTER(caller * profile->functions->len + callee);
            size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(calls, key)) + totals->by_stack[i];
            g_hash_table_insert(calls, key, GSIZE_TO_POINTER(count));
            hands_on[caller] = MAX(hands_on[caller], count);
        }
    }
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct function_total));
    for (guint i = 0; i < totals->functions->len; i++) {
        const struct function_total *row =
            &g_array_index(totals->functions, struct function_total, i);
        if (hands_on[row->function - first] * 100 < row->total * 99 ||
            row->self * 100 >= totals->samples)
            g_array_append_val(functions, *row);
    }
    g_array_sort(functions, compare_totals);
    return functions;
}

static void print_threads(const Totals *totals, FILE *out)
{
    fprintf(out, "\nThreads\n%9s %7s %7s %8s  %-*s %s\n", "samples", "share", "whole", "tid",
            THREAD_NAME_WIDTH, "name", "hottest");
    for (guint i = 0; i < MIN(totals->threads->len, SHOWN_THREADS); i++) {
        const struct thread_total *row = &g_array_index(totals->threads, struct thread_total, i);
        int used = fprintf(out, "%9" PRIu64 " %6.1f%% %6.1f%% %8" PRIu64 "  ", row->samples,
                           share(row->samples, totals->samples),
                           percent_down(row->whole, row->samples), row->thread->tid);
        print_padded(out, row->thread->name, THREAD_NAME_WIDTH);
        fputc(' ', out);
        print_fitted(out, row->hottest->name, PAGE_WIDTH - used - THREAD_NAME_WIDTH - 1);
        fputc('\n', out);
    }
    if (totals->threads->len > SHOWN_THREADS)
        fprintf(out, "  ... and %u more\n", totals->threads->len - SHOWN_THREADS);
}

static void print_reasons(const char *title, const GArray *reasons, FILE *out)
{
    if (reasons->len > 0)
        fprintf(out, "\n%s\n", title);
    for (guint i = 0; i < reasons->len; i++) {
        const struct loss *loss = &g_array_index(reasons, struct loss, i);
        print_fitted(out, loss->reason, PAGE_WIDTH - fprintf(out, "%9" PRIu64 "  ", loss->count));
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
        print_threads(totals, out);
    }
    print_spans(profile, by_thread, out);
    print_instants(profile, by_thread, out);
    print_reasons("Why stacks are incomplete", totals->incomplete, out);
    print_reasons("Lost", profile->losses, out);
}
