#include "elf/symbols.h"

#include "arch/arch.h"
#include "runtimes/runtime.h"

/* Of `read`, `__read` and `__GI___libc_read`, people know the first. */
static uint8_t rank_of(const symbol_entry *entry, const char *name)
{
    bool is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
    return (entry->st_size == 0) * 64 + is_local * 32 + MIN(strspn(name, "_"), 3) * 2 +
           (ELF64_ST_BIND(entry->st_info) == STB_WEAK);
}

static void add_function(struct symbols *symbols, Elf *elf, const symbol_entry *entry,
                         const char *name, const char *file)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    /*
     * Assembly often exports a bare label. Local ones are inside functions, but for ld.so's start.
     */
    bool is_label =
        type == STT_NOTYPE && (entry->st_size || ELF64_ST_BIND(entry->st_info) != STB_LOCAL ||
                               (entry->st_value && entry->st_value == elf64_getehdr(elf)->e_entry));
    if (entry->st_shndx == SHN_UNDEF || !(is_function || is_label) || !*name)
        return;

    struct symbol symbol = {
        .name = name, .rank = rank_of(entry, name), .sized = entry->st_size > 0};
    if (ELF64_ST_BIND(entry->st_info) == STB_LOCAL && *file)
        symbol.file = file;
    symbol.range.start = elf_symbol_address(elf, entry);
    symbol.range.end = symbol.range.start + entry->st_size;
    if (!symbol.sized || is_label) {
        const section_header *section = elf_symbol_section(elf, entry);
        if (!section || !(section->sh_flags & SHF_EXECINSTR))
            return;
        if (!symbol.sized)
            symbol.range.end = section->sh_addr + section->sh_size;
    }
    FOR_EACH_RUNTIME (runtime)
        symbols->is_generated |=
            runtime->marker && *name == *runtime->marker && g_str_has_prefix(name, runtime->marker);
    g_array_append_val(symbols->functions, symbol);
}

static bool is_better(const struct symbol *one, const struct symbol *other)
{
    return one->rank != other->rank ? one->rank < other->rank
                                    : strlen(one->name) < strlen(other->name);
}

/* Leaves one symbol for each address, and ends those without a size where the next begins. */
static void tidy(GArray *functions)
{
    ranges_sort(functions);
    struct symbol *all = (struct symbol *)functions->data, *last = NULL;
    for (guint i = 0; i < functions->len; i++) {
        if (last && last->range.start == all[i].range.start) {
            if (is_better(&all[i], last))
                *last = all[i];
            continue;
        }
        if (last && last->sized && !all[i].sized && all[i].range.start < last->range.end)
            continue; /* a label inside a function */
        if (last && !last->sized)
            last->range.end = MIN(last->range.end, all[i].range.start);
        last = last ? last + 1 : all;
        *last = all[i];
    }
    g_array_set_size(functions, last ? last - all + 1 : 0);
}

/* In a stripped file, the next symbol may be many functions away, as it is from musl's memset. */
static void measure_unsized(GArray *functions, Elf *elf)
{
    struct code_reader code = {elf_read_instructions, elf};
    for (guint i = 0; i < functions->len; i++) {
        struct symbol *symbol = &g_array_index(functions, struct symbol, i);
        if (!symbol->sized)
            symbol->range.end = arch_function_end(&code, symbol->range.start, symbol->range.end);
    }
}

static void close_handle(void *elf)
{
    elf_end(elf);
}

struct symbols *symbols_read(const struct elf_image *images, size_t count)
{
    struct symbols *symbols = g_new0(struct symbols, 1);
    symbols->functions = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    symbols->handles = g_ptr_array_new_with_free_func(close_handle);
    symbols->made_names = g_string_chunk_new(256);

    bool is_stripped = true;
    for (size_t image = 0; image < count; image++) {
        Elf *elf = elf_image_open(&images[image]);
        if (!elf)
            continue;
        g_ptr_array_add(symbols->handles, elf);
        is_stripped &= !elf_find_section(elf, ".symtab");
        symbols_add_stubs(symbols, elf);
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
            struct symbol_table table = elf_symbol_table(elf, section);
            const char *file = "";
            for (size_t i = 0; i < table.count; i++) {
                if (ELF64_ST_TYPE(table.entries[i].st_info) == STT_FILE)
                    file = symbol_table_name(&table, i);
                add_function(symbols, elf, &table.entries[i], symbol_table_name(&table, i), file);
            }
        }
    }
    tidy(symbols->functions);
    if (is_stripped && symbols->handles->len > 0)
        measure_unsized(symbols->functions, symbols->handles->pdata[0]);
    return symbols;
}

static char *stem_of(const struct symbol *symbol)
{
    return g_strndup(symbol->name, strcspn(symbol->name, "."));
}

/* A global function's cold part is local, so only local ones are compared. */
GHashTable *symbols_namesakes(const struct symbols *symbols)
{
    const struct symbol *all = (const struct symbol *)symbols->functions->data;
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < symbols->functions->len; i++) {
        char *stem = all[i].file ? stem_of(&all[i]) : NULL;
        const char *other = stem ? g_hash_table_lookup(files, stem) ?: all[i].file : NULL;
        if (stem)
            g_hash_table_insert(files, stem, g_str_equal(other, all[i].file) ? (void *)other : "");
    }
    GHashTable *namesakes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < symbols->functions->len; i++) {
        g_autofree char *stem = all[i].file ? stem_of(&all[i]) : NULL;
        if (stem && !*(const char *)g_hash_table_lookup(files, stem))
            g_hash_table_add(namesakes, (void *)&all[i]);
    }
    return namesakes;
}

void symbols_free(struct symbols *symbols)
{
    g_array_unref(symbols->functions);
    g_ptr_array_unref(symbols->handles);
    g_string_chunk_free(symbols->made_names);
    g_free(symbols);
}
