/*
 * The page in views/page, followed by its data. Names are JSON; the tables that grow with the
 * recording are columns of variable-length integers in Base64, which page/recording.js reads.
 */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/progress_bar.h"
#include "profile/measure.h"
#include "views/call_paths.h"
#include "views/diff.h"
#include "views/export.h"
#include "views/hot_source.h"
#include "views/labels.h"
#include "views/wait_totals.h"

extern G_GNUC_INTERNAL const char page_html[];
__asm__(".pushsection .rodata\n"
        "page_html: .incbin \"" PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");

struct page_function {
    const Profile *profile;
    const struct function *function;
};

struct page {
    const Profile *profile;  /* of a diff, the new one */
    const Diff *diff;        /* or NULL */
    CallPaths *paths[SIDES]; /* the second only in a diff */
    Numbering *strings, *threads, *names;
    GStringChunk *texts; /* of `strings` */
    GArray *functions;   /* of struct page_function, one for each of `names` */
};

/* Appends each value to its own column, seven bits to a byte, low bits first. */
static void add_row(GByteArray **columns, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[10], size = 0;
        uint64_t rest = values[i];
        for (; rest > 0x7f; rest >>= 7)
            bytes[size++] = rest | 0x80;
        bytes[size++] = rest;
        columns[i] = g_byte_array_append(columns[i] ? columns[i] : g_byte_array_new(), bytes, size);
    }
}

#define ADD_ROW(columns, ...) \
    add_row(columns, (uint64_t[G_N_ELEMENTS(columns)]){__VA_ARGS__}, G_N_ELEMENTS(columns))

/* Takes the columns. `names` has theirs, with spaces between. */
static json_t *table_json(GByteArray **columns, const char *names)
{
    json_t *table = json_object();
    g_auto(GStrv) keys = g_strsplit(names, " ", 0);
    for (size_t i = 0; keys[i]; i++) {
        g_autoptr(GByteArray) column = columns[i] ? columns[i] : g_byte_array_new();
        g_autofree char *text = g_base64_encode(column->data, column->len);
        json_object_set_new(table, keys[i], json_string_nocheck(text));
    }
    return table;
}

static uint32_t string_number(struct page *page, const char *text)
{
    const char *unique = g_string_chunk_insert_const(page->texts, text ? text : "");
    return number_of(page->strings, GPOINTER_TO_SIZE(unique));
}

/* By name, which is what the two sides of a diff have in common. */
static uint32_t function_number(struct page *page, const Profile *profile, uint32_t index)
{
    const struct function *function = PROFILE_AT(profile, functions, function, index);
    uint32_t number;
    if (numbering_add(page->names, string_number(page, function->name), &number))
        g_array_append_val(page->functions, ((struct page_function){profile, function}));
    return number;
}

/* Times are in order, so each is written as the step from the one before. */
static uint64_t step_to(uint64_t *now, uint64_t time)
{
    uint64_t before = *now;
    *now = MAX(before, time);
    return *now - before;
}

/* The second side's nodes and frames follow the first's, and share only the root. */
static uint32_t node_number(const struct page *page, enum side side, uint32_t node)
{
    return side == NEW && node ? page->paths[OLD]->nodes->keys->len - 1 + node : node;
}

static uint32_t frame_number(const struct page *page, enum side side, uint32_t frame)
{
    return side == NEW ? page->paths[OLD]->frames->keys->len + frame : frame;
}

/* A sample's part is its activity; or in a diff, which has no times or threads, its side. */
static json_t *samples_json(struct page *page)
{
    GByteArray *columns[5] = {0};
    /* The column of weights stays empty if all are 1. */
    bool has_weights = page->diff && page->profile->measure != MEASURE_TIME;
    for (enum side side = OLD; side < SIDES && page->paths[side]; side++)
        has_weights |= page->paths[side]->profile->has_weighted_time;
    size_t count = has_weights ? 5 : 4;
    for (enum side side = OLD; side < SIDES && page->paths[side]; side++) {
        const Profile *profile = page->paths[side]->profile;
        GArray *samples = page->diff ? profile->samples : profile->time_samples;
        uint64_t now = profile->start_time;
        for (guint i = 0; i < samples->len; i++) {
            progress_bar_show("writing", i, samples->len);
            const struct profile_sample *sample = &g_array_index(samples, struct profile_sample, i);
            uint32_t node =
                node_number(page, side, call_paths_add(page->paths[side], sample->stack));
            if (page->diff)
                add_row(columns, (uint64_t[]){0, 0, node, side, sample->weight}, count);
            else
                add_row(columns,
                        (uint64_t[]){
                            step_to(&now, sample->time), number_of(page->threads, sample->thread),
                            node,
                            PROFILE_AT(profile, stacks, profile_stack, sample->stack)->activity,
                            sample->weight},
                        count);
        }
    }
    progress_bar_clear();
    return table_json(columns, "step thread node part weight");
}

/* As in page/measure.js: 0 if its release was not watched, 1 if there was none, or 2 and its age.
 */
static uint64_t fate_of(const Profile *profile, const struct profile_allocation *allocation)
{
    if (!allocation->block || allocation->released == NEVER)
        return allocation->block != 0;
    return 2 + MIN(allocation->released, profile->end_time) - allocation->sample.time;
}

/* The page finds which are live, since that depends on the range that is chosen there. */
static json_t *allocations_json(struct page *page)
{
    const Profile *profile = page->profile;
    GByteArray *columns[6] = {0};
    uint64_t now = profile->start_time;
    for (guint i = 0; !page->diff && i < profile->allocations->len; i++) {
        const struct profile_allocation *allocation =
            PROFILE_AT(profile, allocations, profile_allocation, i);
        const struct profile_sample *sample = &allocation->sample;
        ADD_ROW(columns, step_to(&now, sample->time), number_of(page->threads, sample->thread),
                call_paths_add(page->paths[OLD], sample->stack),
                PROFILE_AT(profile, stacks, profile_stack, sample->stack)->activity, sample->weight,
                fate_of(profile, allocation));
    }
    return table_json(columns, "step thread node part weight fate");
}

/* A row for each sample of time, if it is wall time. */
static json_t *wait_columns_json(const struct page *page)
{
    GByteArray *columns[2] = {0};
    Profile timed = *page->profile;
    timed.samples = timed.time_samples;
    timed.measure = MEASURE_TIME;
    timed.wall &= !page->diff;
    g_autoptr(WaitTotals) totals = wait_totals_new(&timed);
    for (guint i = 0; timed.wall && i < timed.samples->len; i++) {
        uint32_t stack = PROFILE_AT(&timed, samples, profile_sample, i)->stack;
        ADD_ROW(columns, PROFILE_AT(&timed, stacks, profile_stack, stack)->wait,
                totals->is_idle && totals->is_idle[i]);
    }
    json_t *table = table_json(columns, "kind isIdle"), *names = json_array();
    for (enum wait_kind i = 0; i < WAIT_KIND_COUNT; i++)
        json_array_append_new(names, json_string(i == WAIT_OTHER ? "wait" : wait_kind_name(i)));
    json_object_set_new(table, "names", names);
    json_object_set_new(table, "idleThreads", json_integer(totals->idle_threads));
    return table;
}

static json_t *memory_columns_json(const struct page *page)
{
    GByteArray *columns[4] = {0};
    uint64_t now = page->profile->start_time;
    for (guint i = 0; !page->diff && i < page->profile->memory->len; i++) {
        const struct memory_reading *reading = PROFILE_AT(page->profile, memory, memory_reading, i);
        ADD_ROW(columns, step_to(&now, reading->time), reading->pid, reading->series,
                reading->bytes);
    }
    return table_json(columns, "step pid series bytes");
}

static json_t *nodes_json(const struct page *page)
{
    GByteArray *columns[2] = {0};
    ADD_ROW(columns, 0, 0);
    for (enum side side = OLD; side < SIDES && page->paths[side]; side++) {
        for (guint i = 1; i < page->paths[side]->nodes->keys->len; i++) {
            uint64_t node = key_of(page->paths[side]->nodes, i);
            ADD_ROW(columns, node_number(page, side, i) - node_number(page, side, first_of(node)),
                    frame_number(page, side, second_of(node)));
        }
    }
    return table_json(columns, "parentDistance frame");
}

static json_t *frames_json(struct page *page)
{
    GByteArray *columns[8] = {0};
    for (enum side side = OLD; side < SIDES && page->paths[side]; side++) {
        const Profile *profile = page->paths[side]->profile;
        for (guint i = 0; i < page->paths[side]->frames->keys->len; i++) {
            const struct frame *frame = call_paths_frame(page->paths[side], i);
            const char *module =
                frame->kind == FRAME_MARKER ? NULL : module_name(profile, frame->module);
            ADD_ROW(columns, function_number(page, profile, frame->function),
                    category_of(profile, frame), frame->inlined, string_number(page, frame->file),
                    frame->line, string_number(page, frame_tier_name(frame->tier)),
                    string_number(page, module), string_number(page, frame->method));
        }
    }
    return table_json(columns, "func category inlined file line tier module signature");
}

static json_t *functions_json(struct page *page)
{
    GByteArray *columns[5] = {0};
    for (guint i = 0; i < page->functions->len; i++) {
        struct page_function row = g_array_index(page->functions, struct page_function, i);
        const struct function *function = row.function;
        const char *module =
            function->kind == FRAME_MARKER ? NULL : module_name(row.profile, function->module);
        ADD_ROW(columns, string_number(page, function->name), string_number(page, module),
                string_number(page, function->file), function->is_own,
                function->is_own ? function_number(page, row.profile, function->whole) : i);
    }
    return table_json(columns, "name module file isOwn whole");
}

/* A span that began before the chosen range is drawn from its start, but keeps its duration. */
static json_t *spans_json(struct page *page)
{
    const Profile *profile = page->profile;
    GByteArray *columns[7] = {0};
    uint64_t now = profile->start_time;
    for (guint i = 0; !page->diff && i < profile->spans->len; i++) {
        const struct span *span = PROFILE_AT(profile, spans, span, i);
        uint64_t step = step_to(&now, span->start);
        ADD_ROW(columns, step, span->end - now, now - span->start, string_number(page, span->name),
                number_of(page->threads, span->thread), span->is_async, span->ending);
    }
    return table_json(columns, "step length before name thread isAsync ending");
}

static json_t *threads_json(const struct page *page)
{
    json_t *array = json_array();
    for (guint i = 0; i < page->threads->keys->len; i++) {
        const struct thread *thread =
            PROFILE_AT(page->profile, threads, thread, key_of(page->threads, i));
        g_autofree char *label = thread_label(thread);
        json_array_append_new(
            array, json_pack("{ss sI sI ss}", "label", label, "pid", (json_int_t)thread->pid, "tid",
                             (json_int_t)thread->tid, "process", thread->process_name));
    }
    return array;
}

/* Adds what depends on the measure: a summary for each that the page offers, and its hot lines. */
static void add_measures(struct page *page, json_t *data)
{
    GByteArray *columns[3] = {0};
    json_t *summaries = json_object();
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (page->diff ? measure != page->profile->measure
                       : !profile_has_measure(page->profile, measure))
            continue;
        g_autoptr(GArray) samples = profile_samples_of(page->profile, measure);
        Profile profile = *page->profile; /* which borrows all else */
        profile.samples = samples;
        profile.measure = measure;
        g_autofree char *summary = profile_summary(&profile);
        json_object_set_new(summaries, measure_name(measure), json_string(summary));
        g_autoptr(GArray) lines = page->diff ? NULL : hot_source_lines(&profile);
        for (guint i = 0; lines && i < lines->len; i++) {
            const struct hot_source_line *line = &g_array_index(lines, struct hot_source_line, i);
            ADD_ROW(columns, string_number(page, line->file), line->line,
                    string_number(page, line->text));
        }
    }
    json_object_set_new(data, "summaries", summaries);
    json_object_set_new(data, "source", table_json(columns, "file line text"));
}

/* What a reader must know before trusting the picture. */
static json_t *notes_json(const struct page *page)
{
    json_t *notes = json_array();
    if (page->profile->filter)
        json_array_append_new(notes, json_sprintf("Filtered by %s", page->profile->filter));
    for (enum side side = OLD; side < SIDES && page->paths[side]; side++) {
        const Profile *profile = page->paths[side]->profile;
        const char *whose = !page->diff ? "" : side == OLD ? "old: " : "new: ";
        if (profile->warning)
            json_array_append_new(notes, json_sprintf("%s%s", whose, profile->warning));
        for (guint i = 0; i < profile->notices->len; i++)
            json_array_append_new(notes,
                                  json_sprintf("%s%s", whose, (char *)profile->notices->pdata[i]));
        for (guint i = 0; i < profile->losses->len; i++) {
            const struct loss *loss = PROFILE_AT(profile, losses, loss, i);
            json_array_append_new(
                notes, json_sprintf("%s%" PRIu64 " lost: %s", whose, loss->count, loss->reason));
        }
    }
    if (page->diff && page->profile->measure == MEASURE_TIME &&
        page->diff->profiles[OLD]->wall != page->diff->profiles[NEW]->wall)
        json_array_append_new(notes, json_string("Only one of the two was made with --wall"));
    return notes;
}

/* The standard deviations that chance passes that often. Browsers have no erfc(). */
static double deviations_for(double chance)
{
    double low = 0, high = 40;
    while (high - low > 1e-12) {
        double middle = (low + high) / 2;
        *(erfc(middle / G_SQRT2) > chance ? &low : &high) = middle;
    }
    return high;
}

/* What page/change.js needs to judge any box as diff_judge() would. */
static json_t *diff_json(const Diff *diff)
{
    if (!diff)
        return json_null();
    return json_pack("{sb s[ff] sf}", "isAbsolute", diff->is_absolute, "steps",
                     diff->percent_per_weight[OLD], diff->percent_per_weight[NEW], "deviations",
                     deviations_for(diff->noise_level));
}

static json_t *page_json(struct page *page, const char *recording_url)
{
    const Profile *profile = page->profile;
    g_autofree char *title = short_title(profile);
    json_t *data = json_pack("{ss ss ss so sI sI ss? sb so}", "title", title, "command",
                             profile->command, "measure", measure_name(profile->measure), "notes",
                             notes_json(page), "frequency", (json_int_t)profile->frequency,
                             "duration", (json_int_t)(profile->end_time - profile->start_time),
                             "recordingUrl", recording_url, "ownStandsIn", profile->own_stands_in,
                             "diff", diff_json(page->diff));
    /* In this order, since each numbers what those after it list. */
    json_object_set_new(data, "samples", samples_json(page));
    json_object_set_new(data, "allocations", allocations_json(page));
    json_object_set_new(data, "waits", wait_columns_json(page));
    json_object_set_new(data, "memory", memory_columns_json(page));
    json_object_set_new(data, "spans", spans_json(page));
    json_object_set_new(data, "nodes", nodes_json(page));
    json_object_set_new(data, "frames", frames_json(page));
    json_object_set_new(data, "functions", functions_json(page));
    json_object_set_new(data, "threads", threads_json(page));
    add_measures(page, data);
    json_t *strings = json_array();
    for (guint i = 0; i < page->strings->keys->len; i++)
        json_array_append_new(strings, json_string(GSIZE_TO_POINTER(key_of(page->strings, i))));
    json_object_set_new(data, "strings", strings);
    return data;
}

/* With no "<" in it, nothing in the data can end its element. */
static int print_json(const char *text, size_t size, void *out)
{
    for (const char *bracket; (bracket = memchr(text, '<', size)); text = bracket + 1) {
        fwrite(text, 1, bracket - text, out);
        fputs("\\u003c", out);
        size -= bracket + 1 - text;
    }
    return fwrite(text, 1, size, out) == size ? 0 : -1;
}

static void print_page(const Profile *first, const Diff *diff, const char *recording_url, FILE *out)
{
    g_autoptr(CallPaths) old = call_paths_new(first);
    g_autoptr(CallPaths) new = diff ? call_paths_new(diff->profiles[NEW]) : NULL;
    g_autoptr(Numbering) strings = numbering_new();
    g_autoptr(Numbering) threads = numbering_new();
    g_autoptr(Numbering) names = numbering_new();
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 16);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct page_function));
    const Profile *last = diff ? diff->profiles[NEW] : first;
    struct page page = {last, diff, {old, new}, strings, threads, names, texts, functions};
    json_auto_t *data = page_json(&page, recording_url);
    fprintf(out, "%s<script type=\"application/json\" id=\"data\">", page_html);
    json_dump_callback(data, print_json, out, JSON_COMPACT);
    fputs("</script>\n", out);
}

void export_html(const Profile *profile, const struct export_options *options, FILE *out)
{
    print_page(profile, NULL, options->recording_url, out);
}

void diff_print_html(const Diff *diff, FILE *out)
{
    print_page(diff->profiles[OLD], diff, NULL, out);
}
