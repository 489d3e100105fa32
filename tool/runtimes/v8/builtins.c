/*
 * Distributions strip the builtins' symbols, so they are read from V8's own two tables, which are
 * in the same order: the library has one of their names, and each Isolate one of their addresses,
 * some way before its Heap.
 */
#include "runtimes/v8/builtins.h"

#include "base/ranges.h"
#include "elf/elf_module.h"
#include "runtimes/runtime.h"

#define FIRST_NAME "DeoptimizationEntry_Eager"

enum {
    MAX_BUILTINS = 8192,
    MAX_SIZE = 16 << 20,
    MAX_KIND = 16,
    ISOLATE_BYTES = 128 << 10, /* at most, before the Heap */
    ALIGNMENT = 32,
    COMPARED_BYTES = 256,
};

/* BuiltinMetadata, in builtins/builtins.cc. The handlers' kind is that of the last. */
struct metadata {
    uint64_t name;
    uint32_t kind, padding;
    uint64_t data;
};

static struct cursor section_bytes(const struct source *source, struct range section)
{
    return elf_loaded_bytes(elf_module_handle(source->library->module),
                            section.start - source->library->bias, section.end - section.start, 0);
}

struct cursor v8_constants(const struct source *source)
{
    return section_bytes(source, source_section(source, ".rodata"));
}

/* From the first place where the bytes are. */
static struct cursor search(struct cursor within, const void *bytes, size_t size)
{
    const uint8_t *found = within.left ? memmem(within.at, within.left, bytes, size) : NULL;
    return found ? cursor_after(within, found - within.at) : NO_BYTES;
}

static void set_role(struct v8_builtin *builtin, const char *name, bool is_handler)
{
    bool enters = strstr(name, "InterpreterEnterAt");
    builtin->resumes = enters || g_str_has_prefix(name, "ContinueTo");
    builtin->role = is_handler ? V8_HANDLER
                    : enters || g_str_has_prefix(name, "InterpreterEntryTrampoline")
                        ? V8_INTERPRETER
                    : g_str_has_prefix(name, "DeoptimizationEntry_") ? V8_REBUILDER
                                                                     : V8_PLAIN;
}

static void read_names(const struct source *source, GArray *all)
{
    struct range constants = source_section(source, ".rodata");
    struct range relocated = source_section(source, ".data.rel.ro");
    struct cursor text = v8_constants(source);
    uint64_t first = constants.start + text.left - search(text, FIRST_NAME, sizeof FIRST_NAME).left;
    uint64_t size = MIN(relocated.end - relocated.start, MAX_SIZE);
    g_autofree void *pointers = process_copy(source_process(source), relocated.start, size);
    struct cursor table = search(cursor_of(pointers, size), &first, sizeof first);
    if (table.has_failed) /* a program at a fixed address needs no relocations */
        table = search(text, &first, sizeof first);

    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct metadata));
    for (struct metadata entry; entries->len < MAX_BUILTINS && CURSOR_READ(&table, &entry) &&
                                entry.kind < MAX_KIND && entry.padding == 0 &&
                                cursor_string_at(text, entry.name - constants.start);)
        g_array_append_val(entries, entry);
    const struct metadata *each = (struct metadata *)entries->data;
    while (entries->len > 0 &&
           !g_str_has_suffix(cursor_string_at(text, each[entries->len - 1].name - constants.start),
                             "Handler"))
        g_array_set_size(entries, entries->len - 1);
    for (guint i = 0; i < entries->len; i++) {
        const char *name = cursor_string_at(text, each[i].name - constants.start);
        struct v8_builtin builtin = {.name = g_strdup_printf("Builtins_%.200s", name)};
        set_role(&builtin, name, each[i].kind == each[entries->len - 1].kind);
        g_array_append_val(all, builtin);
    }
}

/* The last run of as many aligned addresses, close together. Sets each start; returns its own. */
static uint64_t read_addresses(const struct process *process, uint64_t heap, GArray *all)
{
    g_autofree uint64_t *words = g_malloc0(ISOLATE_BYTES);
    uint64_t end = heap - heap % PAGE_BYTES + PAGE_BYTES, start = end - ISOLATE_BYTES;
    for (uint64_t page = end - PAGE_BYTES;
         page >= start &&
         process_read_all(process, page, (char *)words + (page - start), PAGE_BYTES);)
        page -= PAGE_BYTES;
    for (size_t i = (heap - start) / WORD_SIZE, run = 0; i-- > 0;) {
        bool is_near = run == 0 || words[i] - words[i + 1] + MAX_SIZE < 2 * (uint64_t)MAX_SIZE;
        run = !words[i] || words[i] % ALIGNMENT ? 0 : is_near ? run + 1 : 1;
        if (run < all->len)
            continue;
        for (guint j = 0; j < all->len; j++)
            g_array_index(all, struct v8_builtin, j).extent.start = words[i + j];
        return start + i * WORD_SIZE;
    }
    return 0;
}

/* From V8 11 they start a page of the library, so that they can be mapped again near other code. */
static bool find_original(struct v8_builtins *self, const struct source *source, uint64_t copy)
{
    struct range text = source_section(source, ".text");
    struct cursor instructions = section_bytes(source, text);
    uint64_t step = v8_version(source) >= VERSION(11, 0) ? PAGE_BYTES : ALIGNMENT;
    uint8_t first[COMPARED_BYTES];
    if (self->size > MAX_SIZE || !PROCESS_READ(source_process(source), copy, &first))
        return false;
    for (uint64_t at = -text.start % step; at + self->size + sizeof first <= instructions.left;
         at += step) {
        self->start = text.start - source->library->bias + at;
        if (memcmp(instructions.at + at, first, sizeof first) == 0)
            return true;
    }
    return false;
}

/* The end of the last is not known, so that one is left to the library's symbols. */
static bool arrange(struct v8_builtins *self, const struct source *source, uint64_t table)
{
    struct v8_builtin *each = (struct v8_builtin *)self->all->data;
    guint lowest = 0;
    for (guint i = 0; i < self->all->len; i++)
        lowest = each[i].extent.start < each[lowest].extent.start ? i : lowest;
    self->first_entry += (int64_t)(table + (uint64_t)lowest * WORD_SIZE);
    uint64_t copy = each[lowest].extent.start;
    ranges_sort(self->all);
    for (guint i = 0; i + 1 < self->all->len; i++)
        each[i].extent =
            (struct range){each[i].extent.start - copy, each[i + 1].extent.start - copy};
    self->size = each[self->all->len - 1].extent.start - copy;
    g_array_set_size(self->all, self->all->len - 1);

    return find_original(self, source, copy);
}

static char *find_name(struct module *module, uint64_t address)
{
    const struct v8_builtins *self = (struct v8_builtins *)module;
    const struct v8_builtin *builtin = ranges_find(self->all, address - self->start);
    return builtin ? g_strdup(builtin->name) : NULL;
}

static void clear_builtin(void *builtin)
{
    g_free(((struct v8_builtin *)builtin)->name);
}

static void free_builtins(struct module *module)
{
    g_array_unref(((struct v8_builtins *)module)->all);
    g_free(module);
}

struct v8_builtins *v8_builtins_read(const struct source *source, const struct v8_heap *heap)
{
    static const struct module_ops ops = {.name = find_name, .free = free_builtins};
    const struct module *library = source->library->module;
    struct v8_builtins *self = g_new(struct v8_builtins, 1);
    *self = (struct v8_builtins){.all = g_array_new(FALSE, FALSE, sizeof(struct v8_builtin)),
                                 .first_entry = -(int64_t)heap->address};
    g_array_set_clear_func(self->all, clear_builtin);
    module_init(&self->module, &ops, FRAME_NATIVE, library->path);
    self->module.build_id = library->build_id ? g_bytes_ref(library->build_id) : NULL;
    read_names(source, self->all);
    uint64_t table =
        self->all->len ? read_addresses(source_process(source), heap->address, self->all) : 0;
    if (table && arrange(self, source, table))
        return self;
    module_unref(&self->module);
    return NULL;
}

uint64_t v8_builtins_copy(const struct v8_builtins *builtins, const struct source *source,
                          const struct v8_heaps *heaps, uint64_t address, struct moment moment)
{
    uint64_t original = builtins->start + source->library->bias;
    if (address - original < builtins->size)
        return original;
    for (guint i = 0; i < heaps->all->len; i++) {
        struct v8_heap *heap = heaps->all->pdata[i];
        if (!heap->builtins && heap->ended_at == NEVER)
            heap->builtins = v8_word(heaps->reader, heap->address + builtins->first_entry);
        if (address - heap->builtins < builtins->size && moment.time < heap->ended_at)
            return heap->builtins;
    }
    return 0;
}
