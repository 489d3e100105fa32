#include "elf/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#include "runtimes/runtime.h"

/* A compiler's copies and pieces of a function, such as "f.isra.0" and "f.cold", count as it. */
static void drop_clone_suffix(char *name)
{
    static const char *const suffixes[] = {".cold",     ".part", ".isra",      ".constprop",
                                           ".lto_priv", ".llvm", ".localalias"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        const char *rest = suffix ? suffix + strlen(suffixes[i]) : NULL;
        if (rest && (*rest == '\0' || (*rest == '.' && g_ascii_isdigit(rest[1]))))
            *suffix = '\0';
    }
}

char *tidy_name(char *name)
{
    FOR_EACH_RUNTIME (runtime)
        if (name && runtime->tidy_name)
            runtime->tidy_name(name);
    return name;
}

char *demangle(const char *symbol, bool is_generated)
{
    char *name = NULL;
    FOR_EACH_RUNTIME (runtime)
        if (runtime->demangle && (name = runtime->demangle(symbol, is_generated)))
            return name;

    g_autofree char *bare = g_strdup(symbol);
    bool is_stub = g_str_has_suffix(bare, "@plt");
    char *version = strchr(bare, '@');
    if (version && version > bare && (is_stub || !is_generated))
        *version = '\0';
    drop_clone_suffix(bare);
    FOR_EACH_RUNTIME (runtime)
        if (runtime->tidy_symbol)
            runtime->tidy_symbol(bare, is_generated);

    char *demangled =
        cplus_demangle(bare, DMGL_ANSI | (g_str_has_prefix(bare, "_D") ? DMGL_DLANG : DMGL_AUTO));
    name = g_strconcat(demangled ? demangled : bare, is_stub ? "@plt" : NULL, NULL);
    free(demangled);
    return tidy_name(name);
}

char *demangle_parameters(const char *symbol)
{
    enum {
        LONGEST = 160
    };
    /* Rust's older names look like C++'s, and have none. */
    char *bare = cplus_demangle_v3(symbol, DMGL_ANSI);
    char *whole = cplus_demangle_v3(symbol, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP);
    const char *rest = bare && whole && g_str_has_prefix(whole, bare) ? whole + strlen(bare) : "";
    char *parameters = *rest != '('             ? NULL
                       : strlen(rest) > LONGEST ? g_strdup_printf("%.*s...)", LONGEST, rest)
                                                : g_strdup(rest);
    free(bare);
    free(whole);
    return parameters;
}
