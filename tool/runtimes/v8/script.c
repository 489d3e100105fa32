#include "runtimes/v8/script.h"

#include "process/read_cache.h"
#include "runtimes/v8/names.h"

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_ID = 64,
    MAX_SOURCE = 256 << 20,
    LINE_SEPARATOR = 0x2028,
    PARAGRAPH_SEPARATOR = 0x2029,
};

uint32_t v8_script_id(const struct v8_object *script)
{
    return v8_integer(v8_field(script, SCRIPT_ID));
}

static void clear_script(void *script)
{
    struct v8_script *self = script;
    g_free(self->file);
    g_clear_pointer(&self->text, g_bytes_unref);
    g_clear_pointer(&self->line_starts, g_array_unref);
}

struct v8_script *v8_script_ref(struct v8_script *script)
{
    return g_atomic_rc_box_acquire(script);
}

void v8_script_unref(struct v8_script *script)
{
    g_atomic_rc_box_release_full(script, clear_script);
}

/* Text that is given to eval() has no name, unless a sourceURL comment gives it one. */
static char *read_file(struct v8_reader *reader, const struct v8_object *script)
{
    g_autofree char *name = v8_text(reader, v8_field(script, SCRIPT_NAME));
    g_autofree char *url =
        name && *name ? NULL : v8_text(reader, v8_field(script, reader->layout.script_url));
    return v8_file_name(name && *name ? name : url ?: "[eval]");
}

static void read_text(struct v8_reader *reader, uint64_t source, struct v8_script *self)
{
    struct v8_characters text;
    if (!v8_characters(reader, source, &text) || text.length > MAX_SOURCE)
        return;
    size_t size = (size_t)text.length * text.width;
    void *bytes = process_copy(reader->process, text.address, size);
    self->text = bytes ? g_bytes_new_take(bytes, size) : NULL;
    self->width = text.width;
}

struct v8_script *v8_script_read(struct v8_reader *reader, struct v8_heap *heap,
                                 const struct v8_object *script, size_t *bytes)
{
    void *id = GUINT_TO_POINTER(v8_script_id(script));
    struct v8_script *self = g_hash_table_lookup(heap->scripts, id);
    if (self)
        return v8_script_ref(self);
    read_cache_empty();
    struct v8_object now = v8_object(reader, script->address + 1);
    self = g_atomic_rc_box_new0(struct v8_script);
    self->file = read_file(reader, &now);
    self->first_line = v8_integer(v8_field(&now, SCRIPT_FIRST_LINE));
    read_text(reader, v8_field(&now, SCRIPT_SOURCE), self);

    /* Its strings may be young, and then any collection moves them. */
    read_cache_empty();
    struct v8_object later = v8_object(reader, script->address + 1);
    if (later.type != script->type || v8_script_id(&later) != v8_script_id(script) ||
        v8_field(&later, SCRIPT_SOURCE) != v8_field(&now, SCRIPT_SOURCE) ||
        v8_field(&later, SCRIPT_NAME) != v8_field(&now, SCRIPT_NAME)) {
        v8_script_unref(self);
        return NULL;
    }
    *bytes += sizeof *self + (self->text ? g_bytes_get_size(self->text) / 8 : 0);
    g_hash_table_insert(heap->scripts, id, v8_script_ref(self));
    return self;
}

static void count_lines(struct v8_script *self)
{
    size_t size;
    const void *text = g_bytes_get_data(self->text, &size);
    self->line_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0, last = '\n', length = size / self->width; i < length; i++) {
        uint32_t unit = self->width == 1 ? ((const uint8_t *)text)[i] : ((const uint16_t *)text)[i];
        if (last == '\n' || (last == '\r' && unit != '\n') || last == LINE_SEPARATOR ||
            last == PARAGRAPH_SEPARATOR)
            g_array_append_val(self->line_starts, i);
        last = unit;
    }
    g_clear_pointer(&self->text, g_bytes_unref);
}

uint32_t v8_script_line(struct v8_script *script, uint32_t offset)
{
    if (g_once_init_enter(&script->is_counted)) {
        if (script->text)
            count_lines(script);
        g_once_init_leave(&script->is_counted, true);
    }
    if (!script->line_starts)
        return 0;
    uint32_t line = 0; /* how many start at or before it */
    for (uint32_t end = script->line_starts->len; line < end;) {
        uint32_t middle = line + (end - line) / 2;
        if (g_array_index(script->line_starts, uint32_t, middle) <= offset)
            line = middle + 1;
        else
            end = middle;
    }
    return MAX((int64_t)line + script->first_line, 0);
}
