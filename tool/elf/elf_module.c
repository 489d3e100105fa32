/* Nothing is parsed until it is asked for: most libraries never appear in a stack. */
#include "elf/elf_module.h"

#include <sys/stat.h>
#include <unistd.h>

#include "elf/debug_file.h"
#include "elf/debug_sections.h"
#include "elf/demangle.h"
#include "elf/frame_table.h"
#include "elf/landmarks.h"
#include "elf/lines.h"
#include "elf/symbols.h"
#include "process/root.h"
#include "runtimes/runtime.h"

enum {
    OWN_IMAGE,
    DEBUG_IMAGE,
    PACKED_IMAGE,
    IMAGE_COUNT
};

struct elf_module {
    struct module module;

    /* Shared, and made once. */
    int root;
    struct stat origin;
    struct elf_image images[IMAGE_COUNT];
    GOnce debug_images, symbols, described, own_tables;

    /* The sampling thread's. */
    Elf *elf;
    struct frame_table *eh_frame, *debug_frame;
    bool has_sought_debug_frame;
    uint64_t entry_stub_end; /* or 0 until it is needed */
    GHashTable *found_symbols;

    /* The writing thread's. */
    GArray *landmarks;

    /* The DWARF thread's. */
    bool has_read_lines;
    struct lines *lines;
    char *problem; /* the first that its DWARF had */
    bool has_told_problem;
    GHashTable *namesakes;
    struct elf_image downloaded;
};

static void *find_debug_images(void *context)
{
    struct elf_module *self = context;
    g_autoptr(Elf) elf =
        self->module.kind == FRAME_NATIVE ? elf_image_open(&self->images[OWN_IMAGE]) : NULL;
    if (elf && !(elf_find_section(elf, ".symtab") && debug_section_find(elf, DEBUG_INFO, false)))
        self->images[DEBUG_IMAGE] = debug_file_find(elf, self->root, self->module.path);
    if (elf && self->images[DEBUG_IMAGE].fd < 0)
        self->images[PACKED_IMAGE] = debug_file_unpack(elf);
    return self->images;
}

static const struct elf_image *all_images(struct elf_module *self)
{
    return g_once(&self->debug_images, find_debug_images, self);
}

static void *read_symbols(void *self)
{
    return symbols_read(all_images(self), IMAGE_COUNT);
}

static struct symbols *symbols_of(struct elf_module *self)
{
    return g_once(&self->symbols, read_symbols, self);
}

static void *list_described(void *context)
{
    struct elf_module *self = context;
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct range));
    g_autoptr(Elf) elf = elf_image_open(&self->images[OWN_IMAGE]);
    if (elf)
        frame_table_list_functions(elf, functions);
    ranges_sort(functions);
    return functions;
}

/* The functions that have unwind tables, which stripping does not remove. */
static GArray *described_functions(struct elf_module *self)
{
    return g_once(&self->described, list_described, self);
}

static void *open_own_tables(void *context)
{
    struct elf_module *self = context;
    struct module *tables = NULL;
    FOR_EACH_RUNTIME (runtime)
        if (!tables && runtime->open_tables && self->module.kind == FRAME_NATIVE)
            tables = runtime->open_tables(&self->images[OWN_IMAGE], &self->module);
    return tables;
}

/* A runtime's tables know more than symbols and DWARF do. NULL unless they have the address. */
static struct module *own_tables_at(struct elf_module *self, uint64_t address)
{
    struct module *tables = g_once(&self->own_tables, open_own_tables, self);
    return tables && module_function(tables, address, &(struct range){0}) ? tables : NULL;
}

static const struct symbol *find_symbol(struct elf_module *self, uint64_t address)
{
    const struct symbol *symbol = ranges_find(symbols_of(self)->functions, address);
    if (!symbol || symbol->sized)
        return symbol;
    /* A symbol without a size must not claim the nameless functions that follow it. */
    const struct range *later = ranges_before(described_functions(self), address);
    return later && later->start > symbol->range.start ? NULL : symbol;
}

static bool find_function(struct module *module, uint64_t address, struct range *function)
{
    struct elf_module *self = (struct elf_module *)module;
    struct module *tables = own_tables_at(self, address);
    if (tables)
        return module_function(tables, address, function);
    const struct symbol *symbol = find_symbol(self, address);
    const struct range *found =
        symbol ? &symbol->range : ranges_find(described_functions(self), address);
    if (found)
        *function = *found;
    return found;
}

static bool find_described(struct module *module, uint64_t address, struct range *function)
{
    return frame_table_find_function(elf_module_handle(module), address, function);
}

static const struct symbol *find_landmark(struct elf_module *self, uint64_t address)
{
    if (!self->landmarks) {
        g_autoptr(Elf) elf = elf_image_open(&self->images[OWN_IMAGE]);
        self->landmarks = landmarks_find(elf, self->module.path, described_functions(self));
    }
    return ranges_find(self->landmarks, address);
}

static char *find_name(struct module *module, uint64_t address)
{
    struct elf_module *self = (struct elf_module *)module;
    if (elf_module_is_overwritten(module))
        return NULL;
    struct module *tables = own_tables_at(self, address);
    if (tables)
        return tables->ops->name(tables, address);
    const struct symbol *symbol = find_symbol(self, address) ?: find_landmark(self, address);
    return symbol
               ? demangle(symbol->name, module->kind == FRAME_JIT || symbols_of(self)->is_generated)
               : NULL;
}

/* Without DWARF, the symbols still tell two static functions apart. */
static void add_source_of_symbol(struct elf_module *self, uint64_t address, GArray *found)
{
    const struct symbol *symbol = find_symbol(self, address);
    if (!symbol || !symbol->file)
        return;
    self->namesakes = self->namesakes ?: symbols_namesakes(symbols_of(self));
    if (g_hash_table_contains(self->namesakes, symbol))
        g_array_append_val(found, ((struct source_line){.home = g_strdup(symbol->file)}));
}

static void find_lines(struct module *module, uint64_t address, GArray *found)
{
    struct elf_module *self = (struct elf_module *)module;
    if (elf_module_is_overwritten(module))
        return;
    struct module *tables = own_tables_at(self, address);
    if (tables) {
        tables->ops->lines(tables, address, found);
        return;
    }
    if (!self->has_read_lines) {
        self->has_read_lines = true;
        for (int image = OWN_IMAGE; image <= DEBUG_IMAGE && !self->lines; image++)
            self->lines =
                lines_open(&all_images(self)[image], self->root, module->path, &self->problem);
        if (!self->lines) {
            self->downloaded = debug_file_download(module->build_id, &self->problem);
            self->lines = lines_open(&self->downloaded, self->root, module->path, &self->problem);
        }
        if (self->lines)
            g_clear_pointer(&self->problem, g_free);
    }
    if (self->lines)
        lines_at(self->lines, address, found, &self->problem);
    else
        add_source_of_symbol(self, address, found);
}

static char *take_notice(struct module *module)
{
    struct elf_module *self = (struct elf_module *)module;
    if (!self->problem || self->has_told_problem)
        return NULL;
    self->has_told_problem = true;
    return g_strdup(self->problem);
}

static size_t read_instructions(void *module, uint64_t address, void *bytes, size_t size)
{
    return elf_read_instructions(elf_module_handle(module), address, bytes, size);
}

/* Where the kernel starts a program or its loader. Such stubs often have no table to say so. */
static bool is_in_entry_stub(struct elf_module *self, uint64_t address)
{
    uint64_t entry = elf64_getehdr(self->elf)->e_entry;
    struct code_reader code = {read_instructions, self};
    if (!entry || address < entry)
        return false;
    if (!self->entry_stub_end)
        self->entry_stub_end = arch_entry_stub_end(&code, entry);
    return address < self->entry_stub_end;
}

static struct frame_table *debug_frame_of(struct elf_module *self)
{
    if (!self->has_sought_debug_frame)
        for (int image = OWN_IMAGE; image <= DEBUG_IMAGE && !self->debug_frame; image++)
            self->debug_frame = frame_table_of_debug_frame(&all_images(self)[image]);
    self->has_sought_debug_frame = true;
    return self->debug_frame;
}

static bool find_rule(struct module *module, uint64_t address, struct rule *rule)
{
    struct elf_module *self = (struct elf_module *)module;
    if (!self->eh_frame)
        self->eh_frame = frame_table_of_eh_frame(&self->images[OWN_IMAGE], self->elf);
    struct module *tables = own_tables_at(self, address);
    if (tables && tables->ops->rule(tables, address, rule))
        return true;
    if (is_in_entry_stub(self, address)) {
        *rule = (struct rule){.kind = RULE_ROOT};
        return true;
    }
    return frame_table_rule(self->eh_frame, address, rule) ||
           frame_table_rule(debug_frame_of(self), address, rule);
}

static void free_module(struct module *module)
{
    struct elf_module *self = (struct elf_module *)module;
    if (self->symbols.retval)
        symbols_free(self->symbols.retval);
    if (self->described.retval)
        g_array_unref(self->described.retval);
    if (self->own_tables.retval)
        module_unref(self->own_tables.retval);
    g_clear_pointer(&self->found_symbols, g_hash_table_unref);
    g_clear_pointer(&self->lines, lines_close);
    g_clear_pointer(&self->landmarks, g_array_unref);
    g_clear_pointer(&self->namesakes, g_hash_table_unref);
    g_clear_pointer(&self->eh_frame, frame_table_free);
    g_clear_pointer(&self->debug_frame, frame_table_free);
    g_free(self->problem);
    elf_end(self->elf);
    elf_image_clear(&self->downloaded);
    for (int image = 0; image < IMAGE_COUNT; image++)
        elf_image_clear(&self->images[image]);
    if (self->root != OUR_ROOT)
        close(self->root);
    g_free(self);
}

struct module *elf_module_new(struct elf_image image, enum frame_kind kind, const char *path)
{
    static const struct module_ops file_ops = {find_rule,      read_instructions, find_function,
                                               find_name,      find_lines,        free_module,
                                               find_described, take_notice};
    /* A JIT's object need not hold its instructions. */
    static const struct module_ops jit_ops = {find_rule, NULL,       find_function,
                                              find_name, find_lines, free_module};

    Elf *elf = elf_image_open(&image);
    if (!elf) {
        elf_image_clear(&image);
        return NULL;
    }
    struct elf_module *self = g_new(struct elf_module, 1);
    *self = (struct elf_module){.images = {image, NO_ELF_IMAGE, NO_ELF_IMAGE},
                                .elf = elf,
                                .root = OUR_ROOT,
                                .downloaded = NO_ELF_IMAGE};
    module_init(&self->module, kind == FRAME_JIT ? &jit_ops : &file_ops, kind, path);
    if (image.fd >= 0)
        fstat(image.fd, &self->origin);
    if (kind != FRAME_JIT)
        self->module.build_id = elf_build_id(elf);
    return &self->module;
}

bool module_is_elf(const struct module *module)
{
    return module->ops->free == free_module;
}

Elf *elf_module_handle(struct module *module)
{
    return ((struct elf_module *)module)->elf;
}

bool elf_module_is_overwritten(struct module *module)
{
    const struct elf_module *self = (struct elf_module *)module;
    struct stat now;
    return self->images[OWN_IMAGE].fd >= 0 && fstat(self->images[OWN_IMAGE].fd, &now) == 0 &&
           (now.st_size != self->origin.st_size ||
            memcmp(&now.st_mtim, &self->origin.st_mtim, sizeof now.st_mtim) != 0);
}

void elf_module_set_root(struct module *module, int root)
{
    ((struct elf_module *)module)->root = root;
}

uint64_t elf_module_symbol(struct module *module, const char *name)
{
    struct elf_module *self = (struct elf_module *)module;
    if (!self->found_symbols)
        self->found_symbols = g_hash_table_new(g_str_hash, g_str_equal);
    void *known;
    if (g_hash_table_lookup_extended(self->found_symbols, name, NULL, &known))
        return GPOINTER_TO_SIZE(known);

    uint64_t address = elf_find_symbol(self->elf, name);
    if (!address) {
        g_autoptr(Elf) debug = elf_image_open(&all_images(self)[DEBUG_IMAGE]);
        address = elf_find_symbol(debug, name);
    }
    g_hash_table_insert(self->found_symbols, (void *)name, GSIZE_TO_POINTER(address));
    return address;
}

void elf_module_list_functions(struct module *module, GArray *ranges)
{
    struct elf_module *self = (struct elf_module *)module;
    GArray *described = described_functions(self);
    g_array_append_vals(ranges, described->data, described->len);
    GArray *named = described->len ? NULL : symbols_of(self)->functions;
    for (guint i = 0; named && i < named->len; i++)
        g_array_append_val(ranges, g_array_index(named, struct symbol, i).range);
}
