/*
 * Interpreters that are recognised, and not read. Their stacks are whole, but hold none of the
 * user's functions. Each is known by the functions through which it is entered, which it exports to
 * its extensions, so stripping leaves them.
 */
#include "runtimes/unread/interpreters.h"

#include "elf/elf_module.h"

#define NOT_READ "cannot be read, so stacks show the interpreter and not your functions; "

/* Appends the extents of those that the table defines. The names end with NULL. */
static void add_functions(struct module *file, const char *table_name, const char *prefix,
                          const char *const *names, GArray *ranges)
{
    Elf *elf = elf_module_handle(file);
    struct symbol_table table = elf_symbol_table(elf, elf_find_section(elf, table_name));
    g_autoptr(GPtrArray) found = symbol_table_search(&table, prefix, strlen(prefix));
    for (guint i = 0; i < found->len; i++) {
        const symbol_entry *symbol = found->pdata[i];
        struct range range = {symbol->st_value, symbol->st_value + symbol->st_size};
        if (g_strv_contains(names, table.names + symbol->st_name))
            g_array_append_val(ranges, range);
    }
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void find_perl(struct module *file, GArray *ranges)
{
    add_functions(file, ".dynsym", "Perl_",
                  NAMES("Perl_runops_standard", "Perl_runops_debug", "Perl_call_sv"), ranges);
}

static void find_r(struct module *file, GArray *ranges)
{
    add_functions(file, ".dynsym", "Rf_eval", NAMES("Rf_eval"), ranges);
}

/* Its library exports few of its functions, and holds nothing but the interpreter and its JIT. */
static void find_pypy(struct module *file, GArray *ranges)
{
    add_functions(file, ".dynsym", "pypy_", NAMES("pypy_main_startup", "pypy_setup_home"), ranges);
    if (ranges->len > 0)
        g_array_index(ranges, struct range, 0) = (struct range){0, UINT64_MAX};
}

/* It is often linked into a program that exports nothing. Its compiling cousin has the same API. */
static void find_lua(struct module *file, GArray *ranges)
{
    Elf *elf = elf_module_handle(file);
    add_functions(file, elf_find_section(elf, ".symtab") ? ".symtab" : ".dynsym", "lua",
                  NAMES("lua_pcallk", "lua_callk", "lua_resume", "lua_pcall", "lua_call",
                        "lua_cpcall", "luaV_execute"),
                  ranges);
    if (ranges->len > 0 &&
        (elf_find_symbol(elf, "luaopen_jit") || elf_find_symbol(elf, "lj_vm_pcall")))
        g_array_set_size(ranges, 0);
}

const struct runtime unread_lua_runtime = {
    .name = "Lua",
    .program = "lua",
    .version_option = "-v",
    .banner = "^Lua ",
    .refusal = NOT_READ "a profiler built on `debug.sethook` gives them",
    .find_unread_code = find_lua,
};

const struct runtime unread_perl_runtime = {
    .name = "Perl",
    .program = "perl",
    .version_option = "-v",
    .banner = "This is perl ",
    .refusal = NOT_READ "`perl -d:NYTProf` gives them",
    .find_unread_code = find_perl,
};

const struct runtime unread_pypy_runtime = {
    .name = "PyPy",
    .program = "pypy3",
    .version_option = "--version",
    .banner = "PyPy ",
    .refusal = NOT_READ "`pypy3 -m cProfile` gives them",
    .find_unread_code = find_pypy,
};

const struct runtime unread_r_runtime = {
    .name = "R",
    .program = "R",
    .version_option = "--version",
    .banner = "R version ",
    .refusal = NOT_READ "`Rprof()` gives them",
    .find_unread_code = find_r,
};
