#include "jit/announced.h"

#include "elf/demangle.h"
#include "elf/elf_module.h"
#include "elf/frame_table.h"

/*
 * A table's addresses are relative to its own, which is meant to be the first multiple of eight
 * after the code. Writers differ over that, so a table of one function is simply laid onto it.
 */
static void read_table(struct announced *self)
{
    size_t size;
    const void *bytes = g_bytes_get_data(self->eh_frame, &size);
    uint64_t origin = UINT64_C(1) << 32, after_code = (self->size + 7) & ~UINT64_C(7);
    self->table = elf_module_new(frame_table_wrap(".eh_frame", origin + after_code, bytes, size),
                                 FRAME_JIT, JIT_PATH);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct range));
    elf_module_list_functions(self->table, functions);
    self->table_bias =
        functions->len == 1 ? g_array_index(functions, struct range, 0).start : origin;
}

static bool find_rule(struct module *module, uint64_t address, struct rule *rule)
{
    struct announced *self = (struct announced *)module;
    if (self->eh_frame && !self->table)
        read_table(self);
    return self->table && self->table->ops->rule(self->table, address + self->table_bias, rule);
}

static bool find_function(struct module *module, uint64_t address, struct range *function)
{
    *function = (struct range){0, ((struct announced *)module)->size};
    return address < function->end;
}

static char *find_name(struct module *module, uint64_t address G_GNUC_UNUSED)
{
    const char *name = ((struct announced *)module)->name;
    return *name ? g_strdup(name) : NULL;
}

static void find_lines(struct module *module, uint64_t address, GArray *found)
{
    const struct announced *self = (struct announced *)module;
    struct announced_line best = {0, self->line, self->file};
    for (guint i = 0; self->lines && i < self->lines->len; i++) {
        const struct announced_line *line = &g_array_index(self->lines, struct announced_line, i);
        if (line->offset > address)
            break;
        best = *line;
    }
    if (best.file)
        g_array_append_val(found, ((struct source_line){NULL, g_strdup(best.file), best.line}));
}

static void free_function(struct module *module)
{
    struct announced *self = (struct announced *)module;
    g_free(self->text);
    g_free(self->name);
    g_free(self->file);
    g_clear_pointer(&self->lines, g_array_unref);
    g_clear_pointer(&self->files, g_string_chunk_free);
    g_clear_pointer(&self->eh_frame, g_bytes_unref);
    g_clear_pointer(&self->table, module_unref);
    g_free(self);
}

struct announced *announced_new(const char *text, size_t length, uint64_t size)
{
    static const struct module_ops ops = {.rule = find_rule,
                                          .function = find_function,
                                          .name = find_name,
                                          .lines = find_lines,
                                          .free = free_function};
    struct announced *self = g_new(struct announced, 1);
    *self = (struct announced){.size = size, .text = g_strndup(text, length)};
    module_init(&self->module, &ops, FRAME_JIT, JIT_PATH);
    return self;
}

void announced_unref(struct announced *function)
{
    module_unref(&function->module);
}

void announced_interpret(struct announced *function, dialect_reader *dialect)
{
    if (!function->name && dialect)
        dialect(function);
    if (!function->name)
        function->name = demangle(function->text, true);
}
