#include <jansson.h>
#include <math.h>

#include "base/clock.h"
#include "profile/measure.h"
#include "views/allocation_totals.h"
#include "views/memory_peaks.h"
#include "views/method_totals.h"
#include "views/own_totals.h"
#include "views/report.h"
#include "views/span_totals.h"
#include "views/totals.h"
#include "views/wait_table.h"

static json_t *reasons_json(const GArray *reasons)
{
    json_t *object = json_object();
    for (guint i = 0; i < reasons->len; i++) {
        const struct loss *loss = &g_array_index(reasons, struct loss, i);
        json_object_set_new(object, loss->reason, json_integer((json_int_t)loss->count));
    }
    return object;
}

static json_t *activities_json(const uint64_t *samples)
{
    json_t *object = json_object();
    for (enum activity i = 0; i < ACTIVITY_COUNT; i++)
        json_object_set_new(object, activity_name(i), json_integer((json_int_t)samples[i]));
    return object;
}

static json_t *own_json(const Profile *profile)
{
    g_autoptr(OwnTotals) totals = own_totals_new();
    own_totals_add(totals, profile);
    g_autoptr(GPtrArray) functions = own_rows(totals->functions, 0);
    g_autoptr(GPtrArray) lines = own_rows(totals->lines, 0);
    json_t *own = json_array(), *own_lines = json_array();
    for (guint i = 0; i < functions->len; i++) {
        const struct own_row *row = functions->pdata[i];
        json_array_append_new(own, json_pack("{ss ss? sI sI so}", "name", row->name, "file",
                                             row->file, "self", (json_int_t)row->self, "total",
                                             (json_int_t)row->total, "activities",
                                             activities_json(row->activities)));
    }
    for (guint i = 0; i < lines->len; i++) {
        const struct own_row *row = lines->pdata[i];
        if (row->line)
            json_array_append_new(
                own_lines, json_pack("{ss ss? sI sI so}", "function", row->name, "file", row->file,
                                     "line", (json_int_t)row->line, "self", (json_int_t)row->self,
                                     "activities", activities_json(row->activities)));
    }
    return json_pack("{so so so sb}", "activities", activities_json(totals->activities), "own", own,
                     "own_lines", own_lines, "own_stands_in", totals->stands_in);
}

static json_t *methods_json(const GArray *methods)
{
    json_t *array = methods ? json_array() : NULL;
    for (guint i = 0; methods && i < methods->len; i++) {
        const struct method_total *row = &g_array_index(methods, struct method_total, i);
        json_array_append_new(array,
                              json_pack("{ss sI sI}", "signature", row->signature, "self",
                                        (json_int_t)row->self, "total", (json_int_t)row->total));
    }
    return array;
}

static json_t *functions_json(const Profile *profile, const Totals *totals)
{
    static const char *const kinds[FRAME_KIND_COUNT] = {"marker", "native", "kernel", "interpreted",
                                                        "jit"};
    g_autoptr(GHashTable) methods = method_totals(profile);
    json_t *array = json_array();
    for (guint i = 0; i < totals->functions->len; i++) {
        const struct function_total *row =
            &g_array_index(totals->functions, struct function_total, i);
        json_array_append_new(
            array,
            json_pack("{ss ss sI sI ss ss ss? so*}", "name", row->function->name, "bare_name",
                      row->function->bare_name, "self", (json_int_t)row->self, "total",
                      (json_int_t)row->total, "kind", kinds[row->function->kind], "module",
                      PROFILE_AT(profile, modules, profile_module, row->function->module)->path,
                      "file", row->function->file, "methods",
                      methods_json(g_hash_table_lookup(methods, row->function->name))));
    }
    return array;
}

/* NULL for time, whose weight is the number of its samples. */
static json_t *bytes_json(const Profile *profile, uint64_t weight)
{
    return profile->measure == MEASURE_TIME ? NULL : json_integer((json_int_t)weight);
}

static json_t *allocations_json(const Profile *profile, const Totals *totals)
{
    g_autoptr(GArray) rows = type_totals(profile);
    json_t *types = profile->measure == MEASURE_TIME ? NULL : json_array();
    for (guint i = 0; i < rows->len; i++) {
        const struct type_total *row = &g_array_index(rows, struct type_total, i);
        json_array_append_new(types,
                              json_pack("{ss sI sI}", "name", row->name, "bytes",
                                        (json_int_t)row->bytes, "objects", llround(row->objects)));
    }
    struct allocation_rate rate = allocation_rate(profile);
    return json_pack("{ss so* so* s{sI sI sI sf} so*}", "measure", measure_name(profile->measure),
                     "bytes", bytes_json(profile, totals->weight), "whole_bytes",
                     bytes_json(profile, totals->whole_weight), "allocated", "interval",
                     (json_int_t)profile->alloc_interval, "samples", (json_int_t)rate.samples,
                     "bytes", (json_int_t)rate.bytes, "bytes_per_second",
                     round(rate.bytes_per_second), "types", types);
}

static json_t *threads_json(const Profile *profile, const Totals *totals)
{
    json_t *array = json_array();
    for (guint i = 0; i < totals->threads->len; i++) {
        const struct thread_total *row = &g_array_index(totals->threads, struct thread_total, i);
        json_array_append_new(
            array,
            json_pack("{sI sI ss ss sI sI so*}", "pid", (json_int_t)row->thread->pid, "tid",
                      (json_int_t)row->thread->tid, "name", row->thread->name, "process",
                      row->thread->process_name, "samples", (json_int_t)row->samples, "whole",
                      (json_int_t)row->whole, "bytes", bytes_json(profile, row->weight)));
    }
    return array;
}

static json_t *event_json(const char *name, const struct thread *thread, uint64_t count)
{
    json_t *object = json_pack("{ss sI}", "name", name, "count", (json_int_t)count);
    if (thread)
        json_object_update_new(object,
                               json_pack("{sI sI ss}", "pid", (json_int_t)thread->pid, "tid",
                                         (json_int_t)thread->tid, "thread", thread->name));
    return object;
}

static json_t *spans_json(const Profile *profile, bool by_thread)
{
    g_autoptr(GArray) rows = span_totals(profile, by_thread);
    json_t *array = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const struct span_total *row = &g_array_index(rows, struct span_total, i);
        json_t *object = event_json(row->name, row->thread, row->count);
        json_object_update_new(
            object,
            json_pack("{sI sI sI sI sI sI sI}", "total_ns", (json_int_t)row->total, "self_ns",
                      (json_int_t)row->self, "median_ns", (json_int_t)row->median, "p99_ns",
                      (json_int_t)row->p99, "max_ns", (json_int_t)row->max, "unfinished",
                      (json_int_t)row->unfinished, "end_lost", (json_int_t)row->end_lost));
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *instants_json(const Profile *profile, bool by_thread)
{
    g_autoptr(GArray) rows = instant_totals(profile, by_thread);
    json_t *array = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const struct span_total *row = &g_array_index(rows, struct span_total, i);
        json_array_append_new(array, event_json(row->name, row->thread, row->count));
    }
    return array;
}

static json_t *lines_json(const GArray *listings)
{
    json_t *array = json_array();
    for (guint i = 0; i < listings->len; i++) {
        const struct listing *listing = &g_array_index(listings, struct listing, i);
        for (guint k = 0; k < listing->lines->len; k++) {
            const struct line_total *row = &g_array_index(listing->lines, struct line_total, k);
            json_array_append_new(
                array, json_pack("{ss ss? sI sI sI}", "function", listing->function, "file",
                                 listing->file, "line", (json_int_t)row->line, "self",
                                 (json_int_t)row->self, "total", (json_int_t)row->total));
        }
    }
    return array;
}

static json_t *date_json(uint64_t nanoseconds)
{
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc((gint64)(nanoseconds / SECOND));
    g_autofree char *text = g_date_time_format(second, "%Y-%m-%dT%H:%M:%S");
    return nanoseconds ? json_sprintf("%s.%03dZ", text, (int)(nanoseconds % SECOND / MILLISECOND))
                       : json_null();
}

/* What was recorded, and what a reader must know before trusting the counts. */
static json_t *heading_json(const Profile *profile)
{
    json_t *notices = json_array();
    for (guint i = 0; i < profile->notices->len; i++)
        json_array_append_new(notices, json_string(profile->notices->pdata[i]));
    return json_pack("{ss ss si sb so sI ss? ss? so}", "command", profile->command, "engine",
                     profile->engine, "frequency", profile->frequency, "wall", profile->wall,
                     "started", date_json(profile_date(profile, profile->start_time)),
                     "duration_ns", (json_int_t)(profile->end_time - profile->start_time), "filter",
                     profile->filter, "warning", profile->warning, "notices", notices);
}

void report_json(const Profile *profile, bool by_thread, const GArray *listings, FILE *out)
{
    g_autoptr(Totals) totals = totals_new(profile);
    json_auto_t *report = heading_json(profile);
    json_object_update_new(
        report,
        json_pack("{sI sI sI so so}", "samples", (json_int_t)totals->samples, "whole",
                  (json_int_t)totals->whole, "inferred", (json_int_t)totals->inferred, "incomplete",
                  reasons_json(totals->incomplete), "lost", reasons_json(profile->losses)));
    if (profile_has_measure(profile, MEASURE_ALLOCATED))
        json_object_update_new(report, allocations_json(profile, totals));
    json_object_update_new(report, own_json(profile));
    json_object_update_new(report, waits_json(profile));
    json_object_set_new(report, "memory", memory_json(profile));
    json_object_set_new(report, "functions", functions_json(profile, totals));
    json_object_set_new(report, "threads", threads_json(profile, totals));
    json_object_set_new(report, "spans", spans_json(profile, by_thread));
    json_object_set_new(report, "instants", instants_json(profile, by_thread));
    if (listings)
        json_object_set_new(report, "lines", lines_json(listings));
    json_dumpf(report, out, JSON_INDENT(2));
    fputc('\n', out);
}
