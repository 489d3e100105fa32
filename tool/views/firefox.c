/*
 * The Firefox Profiler's "processed" format, which it upgrades from any version. In this version
 * each thread has its own tables, and a table is an object of columns with a length.
 */
#include <inttypes.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/progress_bar.h"
#include "views/call_paths.h"
#include "views/export.h"
#include "views/labels.h"
#include "views/totals.h"

enum {
    GECKO_VERSION = 24,
    PROCESSED_VERSION = 55,
    RESOURCE_LIBRARY = 1,
    PHASE_INSTANT = 0,
    PHASE_INTERVAL = 1,
    PHASE_INTERVAL_START = 2,
    DUMP_FLAGS = JSON_COMPACT | JSON_REAL_PRECISION(14),
};

struct thread_writer {
    const Profile *profile;
    CallPaths *paths;
    Numbering *strings, *modules;
};

/* `columns` are names with spaces between. */
static json_t *table_new(const char *columns)
{
    json_t *table = json_object();
    g_auto(GStrv) names = g_strsplit(columns, " ", 0);
    for (char **name = names; *name; name++)
        json_object_set_new(table, *name, json_array());
    json_object_set_new(table, "length", json_integer(0));
    return table;
}

/* Takes a value for each column. */
static void table_add(json_t *table, json_t *const *row)
{
    const char *name;
    json_t *column;
    json_object_foreach (table, name, column) {
        if (json_is_array(column))
            json_array_append_new(column, *row++);
        else
            json_integer_set(column, json_integer_value(column) + 1);
    }
}

#define ADD_ROW(table, ...) table_add(table, (json_t *[]){__VA_ARGS__})

static json_t *string_index(struct thread_writer *self, const char *text)
{
    return text ? json_integer(number_of(self->strings, GPOINTER_TO_SIZE(text))) : json_null();
}

static json_t *milliseconds(const Profile *profile, uint64_t time)
{
    return json_real((double)(int64_t)(time - profile->start_time) / MILLISECOND);
}

static json_t *sample_table(struct thread_writer *self, const GPtrArray *samples)
{
    json_t *table = table_new("stack time");
    bool is_time = self->profile->measure == MEASURE_TIME;
    json_t *weights = is_time && !self->profile->has_weighted_time ? NULL : json_array();
    for (guint i = 0; i < samples->len; i++) {
        const struct profile_sample *sample = samples->pdata[i];
        ADD_ROW(table, json_integer(call_paths_add(self->paths, sample->stack) - 1),
                milliseconds(self->profile, sample->time));
        if (weights)
            json_array_append_new(weights, json_integer((json_int_t)sample->weight));
    }
    json_object_update_new(table, json_pack("{so? ss}", "weight", weights, "weightType",
                                            is_time ? "samples" : "bytes"));
    return table;
}

static json_t *marker_table(struct thread_writer *self, const GPtrArray *spans,
                            const GPtrArray *instants)
{
    json_t *table = table_new("name startTime endTime phase category data");
    json_auto_t *payload = json_pack("{ss}", "type", "Span");
    for (guint i = 0; i < spans->len; i++) {
        const struct span *span = spans->pdata[i];
        bool is_open = span->ending == SPAN_UNFINISHED;
        ADD_ROW(table, string_index(self, span->name), milliseconds(self->profile, span->start),
                is_open ? json_null() : milliseconds(self->profile, span->end),
                json_integer(is_open ? PHASE_INTERVAL_START : PHASE_INTERVAL),
                json_integer(FRAME_MARKER), json_incref(payload));
    }
    for (guint i = 0; i < instants->len; i++) {
        const struct instant *instant = instants->pdata[i];
        ADD_ROW(table, string_index(self, instant->name),
                milliseconds(self->profile, instant->time), json_null(),
                json_integer(PHASE_INSTANT), json_integer(FRAME_MARKER), json_null());
    }
    return table;
}

static json_t *stack_table(const struct thread_writer *self)
{
    json_t *table = table_new("prefix frame");
    for (guint i = 1; i < self->paths->nodes->keys->len; i++) {
        uint64_t node = key_of(self->paths->nodes, i);
        ADD_ROW(table, first_of(node) ? json_integer(first_of(node) - 1) : json_null(),
                json_integer(second_of(node)));
    }
    return table;
}

/* Functions were numbered as frames first used them, so the two tables grow together. */
static void add_frames(struct thread_writer *self, json_t *thread)
{
    json_t *frames = table_new("func line category subcategory inlineDepth address column "
                               "nativeSymbol innerWindowID");
    json_t *functions =
        table_new("name fileName resource isJS relevantForJS lineNumber columnNumber");
    for (guint i = 0, function_count = 0; i < self->paths->frames->keys->len; i++) {
        const struct frame *frame = call_paths_frame(self->paths, i);
        uint32_t function = number_of(self->paths->functions, frame->function);
        ADD_ROW(
            frames, json_integer(function), frame->line ? json_integer(frame->line) : json_null(),
            json_integer(category_of(self->profile, frame)), json_integer(0),
            json_integer(frame->inlined), json_integer(-1), json_null(), json_null(), json_null());
        if (function < function_count)
            continue;
        function_count++;
        ADD_ROW(functions, string_index(self, call_paths_function(self->paths, function)->name),
                string_index(self, frame->file),
                json_integer(number_of(self->modules, frame->module)),
                json_boolean(frame->kind == FRAME_JIT || frame->kind == FRAME_INTERPRETED),
                json_false(), json_null(), json_null());
    }
    json_object_set_new(thread, "frameTable", frames);
    json_object_set_new(thread, "funcTable", functions);
}

static json_t *resource_table(struct thread_writer *self)
{
    json_t *table = table_new("lib name host type");
    for (guint i = 0; i < self->modules->keys->len; i++) {
        uint32_t module = key_of(self->modules, i);
        ADD_ROW(table, json_integer(module), string_index(self, module_name(self->profile, module)),
                json_null(), json_integer(RESOURCE_LIBRARY));
    }
    return table;
}

static json_t *thread_json(const Profile *profile, const struct thread *thread,
                           const GPtrArray *samples, const GPtrArray *spans,
                           const GPtrArray *instants)
{
    g_autoptr(CallPaths) paths = call_paths_new(profile);
    g_autoptr(Numbering) strings = numbering_new();
    g_autoptr(Numbering) modules = numbering_new();
    struct thread_writer self = {profile, paths, strings, modules};
    g_autofree char *pid = g_strdup_printf("%" PRIu64, thread->pid);
    json_t *object =
        json_pack("{ss ss ss sI sb ss si sn si sn s[] so}", "name", thread->name, "processName",
                  thread->process_name, "pid", pid, "tid", (json_int_t)thread->tid, "isMainThread",
                  thread->pid == thread->tid, "processType", "default", "processStartupTime", 0,
                  "processShutdownTime", "registerTime", 0, "unregisterTime", "pausedRanges",
                  "nativeSymbols", table_new("libIndex address name functionSize"));
    json_object_set_new(object, "showMarkersInTimeline", json_boolean(spans->len > 0));
    json_object_set_new(object, "samples", sample_table(&self, samples));
    json_object_set_new(object, "markers", marker_table(&self, spans, instants));
    json_object_set_new(object, "stackTable", stack_table(&self));
    add_frames(&self, object);
    json_object_set_new(object, "resourceTable", resource_table(&self));
    json_t *texts = json_array();
    for (guint i = 0; i < strings->keys->len; i++)
        json_array_append_new(texts, json_string(GSIZE_TO_POINTER(key_of(strings, i))));
    json_object_set_new(object, "stringArray", texts);
    return object;
}

static json_t *meta_json(const Profile *profile)
{
    static const char *const colors[CATEGORY_COUNT] = {
        [FRAME_MARKER] = "grey",        [FRAME_NATIVE] = "blue", [FRAME_KERNEL] = "purple",
        [FRAME_INTERPRETED] = "yellow", [FRAME_JIT] = "green",   [CATEGORY_INCOMPLETE] = "red",
    };
    json_t *categories = json_array();
    for (unsigned i = 0; i < CATEGORY_COUNT; i++)
        json_array_append_new(categories, json_pack("{ss ss s[s]}", "name", category_name(i),
                                                    "color", colors[i], "subcategories", "Other"));
    json_t *span_schema = json_pack("{ss s[sss] s[]}", "name", "Span", "display", "marker-chart",
                                    "marker-table", "timeline-overview", "fields");
    return json_pack(
        "{si si ss sf sf si so si si sb sb so s[o]}", "version", GECKO_VERSION,
        "preprocessedProfileVersion", PROCESSED_VERSION, "product", profile_title(profile),
        "interval", profile->frequency ? 1000.0 / profile->frequency : 1.0, "startTime",
        (double)profile_date(profile, profile->start_time) / MILLISECOND, "profilingStartTime", 0,
        "profilingEndTime", milliseconds(profile, profile->end_time), "processType", 0, "stackwalk",
        1, "symbolicated", true, "sourceCodeIsNotOnSearchfox", true, "categories", categories,
        "markerSchema", span_schema);
}

static json_t *libraries_json(const Profile *profile)
{
    json_t *libraries = json_array();
    for (guint i = 0; i < profile->modules->len; i++) {
        const struct profile_module *module = PROFILE_AT(profile, modules, profile_module, i);
        const char *name = module_name(profile, i);
        json_array_append_new(libraries,
                              json_pack("{ss ss ss ss ss ss ss}", "name", name, "debugName", name,
                                        "path", module->path, "debugPath", module->path, "codeId",
                                        module->build_id, "breakpadId", "", "arch", ""));
    }
    return libraries;
}

void export_firefox(const Profile *profile, const struct export_options *options G_GNUC_UNUSED,
                    FILE *out)
{
    json_auto_t *head =
        json_pack("{so so}", "meta", meta_json(profile), "libs", libraries_json(profile));
    fputc('{', out);
    json_dumpf(head, out, DUMP_FLAGS | JSON_EMBED);
    fputs(",\"threads\":[", out);

    g_autoptr(GPtrArray) samples = SPLIT_BY_THREAD(profile, samples, profile_sample);
    g_autoptr(GPtrArray) spans = SPLIT_BY_THREAD(profile, spans, span);
    g_autoptr(GPtrArray) instants = SPLIT_BY_THREAD(profile, instants, instant);
    const char *separator = "";
    for (guint i = 0; i < profile->threads->len; i++) {
        const GPtrArray *own[] = {samples->pdata[i], spans->pdata[i], instants->pdata[i]};
        if (own[0]->len + own[1]->len + own[2]->len == 0)
            continue;
        progress_bar_show("writing", i + 1, profile->threads->len + 1);
        json_auto_t *thread =
            thread_json(profile, PROFILE_AT(profile, threads, thread, i), own[0], own[1], own[2]);
        fputs(separator, out);
        json_dumpf(thread, out, DUMP_FLAGS);
        separator = ",";
    }
    progress_bar_clear();
    fputs("]}\n", out);
}
