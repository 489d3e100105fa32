#include "elf/demangle.h"

#include <glib.h>
#include <string.h>

#include "elf/mangling.h"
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

    g_autofree char *demangled = mangling_name(bare);
    name = g_strconcat(demangled ?: bare, is_stub ? "@plt" : NULL, NULL);
    return tidy_name(name);
}
