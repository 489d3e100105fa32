#include "runtimes/v8/wasm_names.h"

#include <stdio.h>

#include "base/cursor.h"
#include "elf/demangle.h"

#define NAME_SECTION "\4name"

enum {
    HEADER_SIZE = 8,
    MAX_SECTIONS = 256,
    MAX_SECTION = 256 << 20,
    SECTION_CUSTOM = 0,
    SECTION_EXPORTS = 7,
    EXPORT_FUNCTION = 0,
    FUNCTION_NAMES = 1,
};

struct wasm_names {
    GStringChunk *text;
    GHashTable *by_index;
};

static void add_name(struct wasm_names *self, uint32_t index, struct cursor name)
{
    if (name.left > 0)
        g_hash_table_insert(
            self->by_index, GUINT_TO_POINTER(index),
            g_string_chunk_insert_len(self->text, (const char *)name.at, (gssize)name.left));
}

static struct cursor take_sized(struct cursor *cursor)
{
    return cursor_split(cursor, cursor_varint(cursor));
}

static void read_exports(struct wasm_names *self, struct cursor section)
{
    for (cursor_varint(&section); section.left;) {
        struct cursor name = take_sized(&section);
        uint8_t kind = cursor_u8(&section);
        uint32_t index = cursor_varint(&section);
        if (kind == EXPORT_FUNCTION &&
            !g_hash_table_contains(self->by_index, GUINT_TO_POINTER(index)))
            add_name(self, index, name);
    }
}

static void read_names(struct wasm_names *self, struct cursor section)
{
    for (take_sized(&section); section.left;) {
        uint8_t kind = cursor_u8(&section);
        struct cursor part = take_sized(&section);
        for (cursor_varint(&part); kind == FUNCTION_NAMES && part.left;) {
            uint32_t index = cursor_varint(&part);
            add_name(self, index, take_sized(&part));
        }
    }
}

struct wasm_names *wasm_names_read(const struct process *process, struct range module)
{
    struct wasm_names *self = g_new(struct wasm_names, 1);
    *self = (struct wasm_names){g_string_chunk_new(BUFSIZ), g_hash_table_new(NULL, NULL)};
    uint64_t at = module.start + HEADER_SIZE;
    for (int count = 0; count < MAX_SECTIONS && at < module.end; count++) {
        uint8_t start[1 + MAX_VARINT + sizeof NAME_SECTION];
        size_t got = process_read(process, at, start, sizeof start);
        struct cursor header = cursor_of(start, got);
        uint8_t kind = cursor_u8(&header);
        uint64_t size = cursor_varint(&header);
        at += got - header.left;
        if (header.has_failed || at > module.end || size > module.end - at)
            break;
        const void *name = cursor_take(&header, strlen(NAME_SECTION));
        bool has_names =
            kind == SECTION_CUSTOM && name && memcmp(name, NAME_SECTION, strlen(NAME_SECTION)) == 0;
        if ((has_names || kind == SECTION_EXPORTS) && size <= MAX_SECTION) {
            g_autofree uint8_t *bytes = process_copy(process, at, size);
            (has_names ? read_names : read_exports)(self, cursor_of(bytes, size));
        }
        at += size;
    }
    return self;
}

void wasm_names_free(struct wasm_names *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->by_index);
    g_string_chunk_free(names->text);
    g_free(names);
}

char *wasm_names_find(const struct wasm_names *names, uint32_t index)
{
    const char *name = g_hash_table_lookup(names->by_index, GUINT_TO_POINTER(index));
    return name ? demangle(name, true) : g_strdup_printf("wasm-function[%u]", index);
}
