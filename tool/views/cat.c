/* A record is first made into a JSON object; the text form is that object, told more briefly. */
#include "views/cat.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/text.h"

enum field {
    TIME = 1 << 0,
    PID = 1 << 1,
    TID = 1 << 2,
    CPU = 1 << 3,
    CATEGORY = 1 << 4,
    NAME = 1 << 5,
    EVENT = TIME | PID | TID | CATEGORY | NAME,
};

struct layout {
    const char *type;
    unsigned fields;
    const char *id, *kind; /* the keys for those fields, if they are used */
    const char *kinds[USP_FXT_THREAD_DEAD + 1];
};

static const struct layout layouts[] = {
    [USP_FXT_INSTANT] = {"instant", EVENT},
    [USP_FXT_COUNTER] = {"counter", EVENT, "id"},
    [USP_FXT_BEGIN] = {"begin", EVENT},
    [USP_FXT_END] = {"end", EVENT},
    [USP_FXT_COMPLETE] = {"complete", EVENT},
    [USP_FXT_ASYNC_BEGIN] = {"async_begin", EVENT, "id"},
    [USP_FXT_ASYNC_INSTANT] = {"async_instant", EVENT, "id"},
    [USP_FXT_ASYNC_END] = {"async_end", EVENT, "id"},
    [USP_FXT_FLOW_BEGIN] = {"flow_begin", EVENT, "id"},
    [USP_FXT_FLOW_STEP] = {"flow_step", EVENT, "id"},
    [USP_FXT_FLOW_END] = {"flow_end", EVENT, "id"},
    [USP_FXT_BLOB] = {"blob", NAME, NULL, "kind", {NULL, "raw", "last_branch", "perfetto"}},
    [USP_FXT_USERSPACE_OBJECT] = {"userspace_object", PID | NAME, "id"},
    [USP_FXT_KERNEL_OBJECT] = {"kernel_object", NAME, "id", "kind", {NULL, "process", "thread"}},
    [USP_FXT_CONTEXT_SWITCH] = {"context_switch",
                                TIME | TID | CPU,
                                "next_tid",
                                "state",
                                {"new", "running", "suspended", "blocked", "dying", "dead"}},
    [USP_FXT_WAKEUP] = {"wakeup", TIME | TID | CPU},
    [USP_FXT_LOG] = {"log", TIME | PID | TID},
    [USP_FXT_PROVIDER] = {"provider", NAME, "id"},
    [USP_FXT_PROVIDER_SECTION] = {"provider_section", 0, "id"},
    [USP_FXT_PROVIDER_EVENT] = {"provider_event", 0, "id", "kind", {"buffer_full"}},
    [USP_FXT_TICK_RATE] = {"tick_rate", 0, "ticks_per_second"},
};

static json_t *text_json(usp_fxt_string text)
{
    json_t *json = json_stringn(text.bytes, text.size);
    if (json)
        return json;
    g_autofree char *valid = g_utf8_make_valid(text.bytes, text.size);
    return json_string(valid);
}

/* What JSON readers cannot hold as a number is a string. */
static json_t *unsigned_json(uint64_t number)
{
    return number <= INT64_MAX ? json_integer(number) : json_sprintf("%" PRIu64, number);
}

static json_t *value_json(const usp_fxt_arg *arg)
{
    const usp_fxt_value *value = &arg->value;
    switch (arg->type) {
    case USP_FXT_NULL:
        return json_null();
    case USP_FXT_INT32:
    case USP_FXT_INT64:
        return json_integer(value->i);
    case USP_FXT_DOUBLE:
        return isfinite(value->d) ? json_real(value->d) : json_sprintf("%g", value->d);
    case USP_FXT_STRING:
        return text_json(value->s);
    case USP_FXT_POINTER:
        return json_sprintf("0x%" PRIx64, value->u);
    case USP_FXT_BOOL:
        return json_boolean(value->u);
    case USP_FXT_BYTES: {
        g_autofree char *base64 = g_base64_encode((const guchar *)value->s.bytes, value->s.size);
        return json_string(base64);
    }
    default:
        return unsigned_json(value->u);
    }
}

static json_t *args_json(const usp_fxt_record *record)
{
    json_t *args = json_object();
    for (const usp_fxt_arg *arg = record->args; arg < record->args + record->arg_count; arg++) {
        g_autofree char *name = g_utf8_make_valid(arg->name.bytes, arg->name.size);
        g_autofree char *renamed = NULL;
        for (int copy = 2; json_object_get(args, renamed ? renamed : name); copy++) {
            g_free(renamed);
            renamed = g_strdup_printf("%s#%d", name, copy);
        }
        json_object_set_new(args, renamed ? renamed : name, value_json(arg));
    }
    return args;
}

static json_t *record_json(const usp_fxt_record *record)
{
    const struct layout *layout = &layouts[record->type];
    json_t *json = json_object();
    json_object_set_new(json, "type", json_string(layout->type));
    if (layout->fields & TIME)
        json_object_set_new(json, "time_ns", unsigned_json(record->time));
    if (layout->fields & PID)
        json_object_set_new(json, "pid", unsigned_json(record->pid));
    if (layout->fields & TID)
        json_object_set_new(json, "tid", unsigned_json(record->tid));
    if (layout->fields & NAME)
        json_object_set_new(json, "name", text_json(record->name));
    if (layout->fields & CATEGORY)
        json_object_set_new(json, "category", text_json(record->category));
    if (layout->fields & CPU)
        json_object_set_new(json, "cpu", json_integer(record->cpu));
    if (layout->kind) {
        const char *kind =
            record->kind < G_N_ELEMENTS(layout->kinds) ? layout->kinds[record->kind] : NULL;
        json_object_set_new(json, layout->kind,
                            kind ? json_string(kind) : json_sprintf("%u", record->kind));
    }
    if (layout->id)
        json_object_set_new(json, layout->id, unsigned_json(record->id));
    if (record->type == USP_FXT_COMPLETE)
        json_object_set_new(json, "duration_ns", json_integer(record->end_time - record->time));
    if (record->type == USP_FXT_BLOB)
        json_object_set_new(json, "size", json_integer(record->data.size));
    if (record->type == USP_FXT_LOG)
        json_object_set_new(json, "message", text_json(record->data));
    if (record->arg_count > 0)
        json_object_set_new(json, "args", args_json(record));
    return json;
}

static int append(const char *bytes, size_t size, void *line)
{
    g_string_append_len(line, bytes, size);
    return 0;
}

static void append_value(GString *line, const json_t *value)
{
    json_dump_callback(value, append, line, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

static void append_pairs(GString *line, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        g_string_append_printf(line, " %s=", key);
        append_value(line, value);
    }
}

/* TIME PID/TID TYPE "NAME" KEY=VALUE... Takes what it has shown out of the object. */
static void append_text(GString *line, const usp_fxt_record *record, json_t *json)
{
    static const char *const columns[] = {"type", "time_ns", "pid", "tid", "name", "args"};
    const struct layout *layout = &layouts[record->type];
    char time[32] = "", thread[48] = "";
    if (layout->fields & TIME)
        snprintf(time, sizeof time, "%" PRIu64 ".%09" PRIu64, record->time / 1000000000,
                 record->time % 1000000000);
    if (layout->fields & PID)
        snprintf(thread, sizeof thread, "%" PRIu64, record->pid);
    if (layout->fields & TID)
        sprintf(thread + strlen(thread), "/%" PRIu64, record->tid);
    g_string_append_printf(line, "%16s %-13s %s", time, thread, layout->type);
    if (record->name.size > 0) {
        g_string_append_c(line, ' ');
        append_value(line, json_object_get(json, "name"));
    }

    json_auto_t *args = json_incref(json_object_get(json, "args"));
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        json_object_del(json, columns[i]);
    if (record->category.size == 0)
        json_object_del(json, "category");
    append_pairs(line, json);
    append_pairs(line, args);
}

void cat_print(FxtFile *file, enum cat_format format, FILE *out)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (const usp_fxt_record *record; !ferror(out) && (record = fxt_file_next(file));) {
        json_auto_t *json = record_json(record);
        g_string_truncate(line, 0);
        if (format == CAT_JSON) {
            json_dump_callback(json, append, line, JSON_COMPACT | JSON_ENSURE_ASCII);
            fprintf(out, "%s\n", line->str);
        } else {
            append_text(line, record, json);
            g_autofree char *printable = text_printable(line->str, line->len);
            fprintf(out, "%s\n", printable);
        }
    }
}
