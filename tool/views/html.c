/*
 * The page in views/page, followed by its data. Names are JSON; the tables that grow with the
 * recording are columns of variable-length integers in Base64, which page/recording.js reads.
 */
#include <inttypes.h>
#include <jansson.h>

#include "base/progress_bar.h"
#include "views/call_paths.h"
#include "views/export.h"
#include "views/labels.h"

extern const char page_html[];
__asm__(".pushsection .rodata\n"
        "page_html: .incbin \"" PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");

struct page {
    const Profile *profile;
    CallPaths *paths;
    Numbering *strings, *threads;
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
    return number_of(page->strings, GPOINTER_TO_SIZE(text ? text : ""));
}

/* Times are in order, so each is written as the step from the one before. */
static uint64_t step_to(uint64_t *now, uint64_t time)
{
    uint64_t before = *now;
    *now = MAX(before, time);
    return *now - before;
}

static json_t *samples_json(struct page *page)
{
    const Profile *profile = page->profile;
    GByteArray *columns[3] = {0};
    uint64_t now = profile->start_time;
    for (guint i = 0; i < profile->samples->len; i++) {
        progress_bar_show("writing", i, profile->samples->len);
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        ADD_ROW(columns, step_to(&now, sample->time), number_of(page->threads, sample->thread),
                call_paths_add(page->paths, sample->stack));
    }
    progress_bar_clear();
    return table_json(columns, "step thread node");
}

static json_t *nodes_json(const struct page *page)
{
    GByteArray *columns[2] = {0};
    ADD_ROW(columns, 0, 0);
    for (guint i = 1; i < page->paths->nodes->keys->len; i++) {
        uint64_t node = key_of(page->paths->nodes, i);
        ADD_ROW(columns, i - first_of(node), second_of(node));
    }
    return table_json(columns, "parentDistance frame");
}

static json_t *frames_json(struct page *page)
{
    GByteArray *columns[7] = {0};
    for (guint i = 0; i < page->paths->frames->keys->len; i++) {
        const struct frame *frame = call_paths_frame(page->paths, i);
        ADD_ROW(columns, number_of(page->paths->functions, frame->function),
                category_of(page->profile, frame), frame->inlined, string_number(page, frame->file),
                frame->line, string_number(page, frame_tier_name(frame->tier)),
                string_number(page, frame->kind == FRAME_MARKER
                                        ? NULL
                                        : module_name(page->profile, frame->module)));
    }
    return table_json(columns, "func category inlined file line tier module");
}

static json_t *functions_json(struct page *page)
{
    GByteArray *columns[2] = {0};
    for (guint i = 0; i < page->paths->functions->keys->len; i++) {
        const struct function *function = call_paths_function(page->paths, i);
        const char *module =
            function->kind == FRAME_MARKER ? NULL : module_name(page->profile, function->module);
        ADD_ROW(columns, string_number(page, function->name), string_number(page, module));
    }
    return table_json(columns, "name module");
}

/* A span that began before the chosen range is drawn from its start, but keeps its duration. */
static json_t *spans_json(struct page *page)
{
    const Profile *profile = page->profile;
    GByteArray *columns[7] = {0};
    uint64_t now = profile->start_time;
    for (guint i = 0; i < profile->spans->len; i++) {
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
        json_array_append_new(array,
                              json_pack("{ss sI ss}", "label", label, "pid",
                                        (json_int_t)thread->pid, "process", thread->process_name));
    }
    return array;
}

/* What a reader must know before trusting the picture. */
static json_t *notes_json(const Profile *profile)
{
    json_t *notes = json_array();
    if (profile->filter)
        json_array_append_new(notes, json_sprintf("Filtered by %s", profile->filter));
    if (profile->warning)
        json_array_append_new(notes, json_string(profile->warning));
    for (guint i = 0; i < profile->notices->len; i++)
        json_array_append_new(notes, json_string(profile->notices->pdata[i]));
    for (guint i = 0; i < profile->losses->len; i++) {
        const struct loss *loss = PROFILE_AT(profile, losses, loss, i);
        json_array_append_new(notes,
                              json_sprintf("%" PRIu64 " lost: %s", loss->count, loss->reason));
    }
    return notes;
}

static json_t *page_json(struct page *page, const char *recording_url)
{
    const Profile *profile = page->profile;
    g_autofree char *summary = profile_summary(profile);
    g_autofree char *title = short_title(profile);
    json_t *data = json_pack(
        "{ss ss ss so sI sI ss?}", "title", title, "command", profile->command, "summary", summary,
        "notes", notes_json(profile), "frequency", (json_int_t)profile->frequency, "duration",
        (json_int_t)(profile->end_time - profile->start_time), "recordingUrl", recording_url);
    /* In this order, since each numbers what those after it list. */
    json_object_set_new(data, "samples", samples_json(page));
    json_object_set_new(data, "spans", spans_json(page));
    json_object_set_new(data, "nodes", nodes_json(page));
    json_object_set_new(data, "frames", frames_json(page));
    json_object_set_new(data, "functions", functions_json(page));
    json_object_set_new(data, "threads", threads_json(page));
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

void export_html(const Profile *profile, const struct export_options *options, FILE *out)
{
    g_autoptr(CallPaths) paths = call_paths_new(profile);
    g_autoptr(Numbering) strings = numbering_new();
    g_autoptr(Numbering) threads = numbering_new();
    json_auto_t *data =
        page_json(&(struct page){profile, paths, strings, threads}, options->recording_url);
    fprintf(out, "%s<script type=\"application/json\" id=\"data\">", page_html);
    json_dump_callback(data, print_json, out, JSON_COMPACT);
    fputs("</script>\n", out);
}
