#include "runtimes/luajit/terms.h"

#include <glib.h>

#define RUNTIME "/(lib)?luajit[-0-9.a-z]*$|^\\[LuaJIT\\]$"
#define PACKAGES "/(share|lib(64)?)(/[^/]+-linux-[^/]+)?/lua/5\\.1/|/lualib/"
#define LIBRARY "^\\[(C|builtin:.*)\\]$|/luajit-2[^/]*/jit/"

static const struct code_pattern origins[] = {
    {ORIGIN_STANDARD, LIBRARY},
    {ORIGIN_DEPENDENCY, PACKAGES},
    {ORIGIN_RUNTIME, RUNTIME},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, RUNTIME, .name = "^(\\[garbage collector\\]|lj_gc_(step\\w*|fullgc))$"},
    {ROLE_COMPILE, RUNTIME, .name = "^(\\[trace compiler\\]|lj_trace_ins|lua_loadx)$"},
    {ROLE_DISPATCH, RUNTIME, .name = "^lj_meta_(lookup|cache)$"},
    {0},
};

static char *module_of(const char *file)
{
    if (!g_str_has_suffix(file, ".lua"))
        return NULL;
    g_autofree char *path = g_str_has_suffix(file, "/init.lua")
                                ? g_path_get_dirname(file)
                                : g_strndup(file, strlen(file) - strlen(".lua"));
    return g_path_get_basename(path);
}

const struct terms luajit_terms = {origins, roles, .scope_of = module_of};
