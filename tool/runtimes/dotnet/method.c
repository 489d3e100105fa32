/*
 * A MethodDesc has the low bits of its row in its assembly's metadata. Its chunk has the rest, and
 * its type, which leads to the assembly (vm/method.hpp). A dynamic method has its name instead.
 */
#include "runtimes/dotnet/method.h"

#include "base/cursor.h"
#include "runtimes/dotnet/assembly.h"
#include "runtimes/dotnet/bounds.h"
#include "runtimes/runtime.h"

enum {
    METHOD_WORDS = 10,
    ROW_BITS = 12,
    MAY_TIER_UP = 0x8000,
    KIND_MASK = 7,
    KIND_DYNAMIC = 7,
    MAX_NAME = 512,
    MAX_ASSEMBLIES = 1024,

    /* In a MethodTable. Until .NET 9, some of its fields are there only if a flag says so. */
    TYPE_FLAGS = 8,
    TYPE_SLOTS = 48,
    HAS_EARLIER_SLOTS = 0xf,
    HAS_MODULE_SLOT = 0x10,
    FIXED_SLOTS = 2,
    VIRTUALS_PER_WORD = 8,
};

struct method {
    struct module module;
    char *name;
    uint64_t base; /* of its parts, as an address of the module */
    GArray *parts; /* NULL for a stub */

    /* Where it has lines. */
    struct pdb *pdb;
    uint32_t row;
    GArray *bounds;
};

static char *find_name(struct module *module, uint64_t address G_GNUC_UNUSED)
{
    return g_strdup(((struct method *)module)->name);
}

static void find_lines(struct module *module, uint64_t address, GArray *lines)
{
    const struct method *self = (struct method *)module;
    const struct bound *best = NULL;
    for (guint i = 0; self->pdb && i < self->bounds->len; i++)
        if (g_array_index(self->bounds, struct bound, i).offset <= address)
            best = &g_array_index(self->bounds, struct bound, i);
    struct source_line line;
    if (best && pdb_find_line(self->pdb, self->row, best->il_offset, &line))
        g_array_append_val(lines, line);
}

static void free_method(struct module *module)
{
    struct method *self = (struct method *)module;
    g_free(self->name);
    g_clear_pointer(&self->parts, g_array_unref);
    g_clear_pointer(&self->pdb, pdb_unref);
    g_clear_pointer(&self->bounds, g_array_unref);
    g_free(self);
}

static struct method *method_new(void)
{
    static const struct module_ops ops = {
        .name = find_name, .lines = find_lines, .free = free_method};
    struct method *self = g_new0(struct method, 1);
    module_init(&self->module, &ops, FRAME_JIT, JIT_PATH);
    return self;
}

struct module *dotnet_stub_new(const char *name)
{
    struct method *self = method_new();
    self->name = g_strdup(name);
    return &self->module;
}

void dotnet_methods_init(struct dotnet_methods *methods, const struct clr *clr)
{
    *methods = (struct dotnet_methods){
        clr, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)assembly_free)};
}

void dotnet_methods_clear(struct dotnet_methods *methods)
{
    g_hash_table_unref(methods->assemblies);
}

/* In .NET 8 the usual field is for the assembly that has loaded a generic type, not its own. */
static uint64_t module_of(const struct clr *clr, uint64_t type, uint32_t flags)
{
    if (clr->version >= VERSION(9, 0) || !(flags & HAS_MODULE_SLOT))
        return dotnet_word(clr, type + clr->layout.type_module);
    uint64_t slot = __builtin_popcount(flags & HAS_EARLIER_SLOTS);
    uint16_t virtuals = dotnet_word(clr, type + clr->layout.type_virtual_count);
    slot += slot < FIXED_SLOTS ? 0 : (virtuals + VIRTUALS_PER_WORD - 1) / VIRTUALS_PER_WORD;
    return dotnet_word(clr, type + TYPE_SLOTS + slot * WORD_SIZE);
}

static const struct assembly *find_assembly(struct dotnet_methods *methods, uint64_t module)
{
    const struct clr *clr = methods->clr;
    struct assembly *assembly = g_hash_table_lookup(methods->assemblies, GSIZE_TO_POINTER(module));
    if (assembly && assembly_is_loaded(assembly, clr->process))
        return assembly;
    const int32_t path[] = {clr->layout.module_file, clr->layout.file_image,
                            clr->layout.image_layout, clr->layout.layout_base};
    uint64_t image = module;
    for (size_t i = 0; i < G_N_ELEMENTS(path); i++)
        image = dotnet_word(clr, image + path[i]);
    if (g_hash_table_size(methods->assemblies) == MAX_ASSEMBLIES)
        g_hash_table_remove_all(methods->assemblies);
    if ((assembly = assembly_read(clr->process, image)))
        g_hash_table_insert(methods->assemblies, GSIZE_TO_POINTER(module), assembly);
    return assembly;
}

static void name_by_metadata(struct dotnet_methods *methods, const struct managed_code *found,
                             struct cursor fields, struct method *self)
{
    const struct clr *clr = methods->clr;
    const uint32_t mask = (1 << ROW_BITS) - 1;
    uint8_t index;
    CURSOR_READ_AT(fields, clr->layout.method_chunk_index, &index);
    uint64_t chunk = found->method - (uint64_t)index * WORD_SIZE - clr->layout.chunk_size;
    self->row = (dotnet_word(clr, chunk + clr->layout.chunk_tokens) & mask) << ROW_BITS |
                (cursor_u16(&fields) & mask);
    uint64_t type = dotnet_word(clr, chunk);
    uint32_t flags = dotnet_word(clr, type + TYPE_FLAGS);
    const struct assembly *assembly = find_assembly(methods, module_of(clr, type, flags));
    uint32_t type_row = flags >> (clr->version >= VERSION(9, 0) ? 8 : 16);
    self->name = assembly ? assembly_method_name(assembly, type_row, self->row) : NULL;
    if (!self->name || !assembly_pdb(assembly))
        return;
    self->pdb = pdb_ref(assembly_pdb(assembly));
    self->bounds = found->is_precompiled
                       ? bounds_of_precompiled(clr, found->base, found->header, found->function)
                       : bounds_of_compiled(clr, dotnet_word(clr, found->header));
}

static void name_dynamic(const struct clr *clr, const struct managed_code *found, struct code *code)
{
    char name[MAX_NAME] = "";
    uint64_t field = found->method + clr->layout.dynamic_name, address = dotnet_word(clr, field);
    process_read(clr->process, address, name, sizeof name - 1);
    ((struct method *)code->module)->name = g_strdup(*name ? name : "dynamic method");
    if (!found->may_be_freed)
        return;
    code_add_fingerprint(code, field, &address, sizeof address);
    code_add_fingerprint(code, address, name, strlen(name) + (address != 0));
}

/* A method's first code, which is the quickly made one, is the only one that its MethodDesc has. */
static enum frame_tier tier_of(const struct clr *clr, const struct managed_code *found,
                               const uint64_t words[METHOD_WORDS])
{
    if (found->is_precompiled)
        return TIER_PRECOMPILED;
    if (!(words[0] & MAY_TIER_UP))
        return TIER_UNKNOWN;
    for (size_t i = 0; i < METHOD_WORDS; i++)
        if (words[i] == found->extent.start)
            return TIER_BASELINE;
    return bounds_have_patchpoints(clr, dotnet_word(clr, found->header)) ? TIER_BASELINE
                                                                         : TIER_OPTIMIZED;
}

struct code *dotnet_method_read(struct dotnet_methods *methods, const struct managed_code *found)
{
    const struct clr *clr = methods->clr;
    struct method *self = method_new();
    self->parts = found->parts;
    self->base = found->base - found->extent.start;
    struct code *code =
        code_new(&self->module, found->may_be_freed ? LIFETIME_REGISTERED : LIFETIME_PERMANENT);
    code->bias = found->extent.start;
    code_add_range(code, found->extent.start, found->extent.end);
    if (found->may_be_freed) {
        code_fingerprint_start(code, clr->process);
        code_add_fingerprint(code, found->extent.start - WORD_SIZE, &found->header,
                             found->is_precompiled ? 0 : WORD_SIZE);
        code_add_fingerprint(code, found->header + clr->layout.header_method, &found->method,
                             found->is_precompiled ? 0 : WORD_SIZE);
    }

    uint64_t words[METHOD_WORDS] = {0};
    process_read(clr->process, found->method, words, sizeof words);
    uint16_t flags;
    CURSOR_READ_AT(cursor_of(words, sizeof words), clr->layout.method_flags, &flags);
    if ((flags & KIND_MASK) == KIND_DYNAMIC)
        name_dynamic(clr, found, code);
    else
        name_by_metadata(methods, found, cursor_of(words, sizeof words), self);
    self->name = self->name ?: g_strdup_printf("emitted method %u", self->row);
    self->module.tier = tier_of(clr, found, words);
    return code;
}

bool dotnet_method_rule(const struct code_site *site, const struct code_reader *reader,
                        struct rule *rule)
{
    const struct method *self = (const struct method *)site->named->module;
    uint64_t base = site->named->bias + self->base;
    const struct runtime_function *part =
        self->parts ? runtime_function_find((struct runtime_function *)self->parts->data,
                                            self->parts->len, key_address(site->site.key) - base)
                    : NULL;
    return part && runtime_function_rule(reader, base, part, site->site.key, rule);
}
