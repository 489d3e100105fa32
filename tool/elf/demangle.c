#include "elf/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

/* Julia spells these characters as "NOT." in its images, and other odd ones as ".2C." */
static const struct {
    const char *word;
    char character;
} julia_escapes[] = {
    {"SP.", ' '},   {"NOT.", '!'}, {"DQT.", '"'}, {"YY.", '#'},   {"REM.", '%'}, {"AND.", '&'},
    {"SQT.", '\''}, {"LPR.", '('}, {"RPR.", ')'}, {"MUL.", '*'},  {"SUM.", '+'}, {"SUB.", '-'},
    {"DOT.", '.'},  {"DIV.", '/'}, {"COL.", ':'}, {"LT.", '<'},   {"EQ.", '='},  {"GT.", '>'},
    {"QQ.", '?'},   {"AT.", '@'},  {"LBR.", '['}, {"RDV.", '\\'}, {"RBR.", ']'}, {"POW.", '^'},
    {"TIC.", '`'},  {"LCR.", '{'}, {"OR.", '|'},  {"RCR.", '}'},  {"TLD.", '~'},
};

/* Appends the character that starts the text, and returns how many bytes spelled it. */
static size_t unescape_one(GString *name, const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(julia_escapes); i++) {
        if (g_str_has_prefix(text, julia_escapes[i].word)) {
            g_string_append_c(name, julia_escapes[i].character);
            return strlen(julia_escapes[i].word);
        }
    }
    if (text[0] == '.' && g_ascii_isxdigit(text[1]) && g_ascii_isxdigit(text[2]) &&
        text[3] == '.') {
        g_string_append_c(name, g_ascii_xdigit_value(text[1]) * 16 + g_ascii_xdigit_value(text[2]));
        return 4;
    }
    g_string_append_c(name, text[0]);
    return 1;
}

/* A method is shown by its own name. The adapters around it keep their prefix. */
static char *demangle_julia(const char *symbol)
{
    static GRegex *pattern;
    if (g_once_init_enter(&pattern))
        g_once_init_leave(
            &pattern,
            g_regex_new(
                "^(?:julia_|japi[13]_|(jfptr_|jlcapi_|jlplt_|j[13]?_))(.+)_u?\\d+(?:\\.\\w+)*$",
                G_REGEX_RAW, 0, NULL));
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, symbol, 0, &match))
        return NULL;
    g_autofree char *prefix = g_match_info_fetch(match, 1);
    g_autofree char *escaped = g_match_info_fetch(match, 2);
    GString *name = g_string_new(prefix);
    for (const char *at = escaped; *at;)
        at += unescape_one(name, at);
    return g_string_free(name, FALSE);
}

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

/* LLVM's lazy JIT turns a static function "f" into the global "__orc_lcl.f.12". */
static void drop_orc_promotion(char *name)
{
    static const char prefix[] = "__orc_lcl.";
    char *number = g_str_has_prefix(name, prefix) ? strrchr(name + strlen(prefix), '.') : NULL;
    if (number) {
        *number = '\0';
        memmove(name, name + strlen(prefix), strlen(name + strlen(prefix)) + 1);
    }
}

/* Numba tags each name with a serial number and its settings: "f[abi:v3][abi:c8tJ...]". */
static void drop_numba_tags(char *name)
{
    char *tags = strstr(name, "[abi:v");
    char *settings =
        tags && g_ascii_isdigit(tags[strlen("[abi:v")]) ? strstr(tags, "][abi:") : NULL;
    char *end = settings ? strchr(settings + 1, ']') : NULL;
    if (end)
        memmove(tags, end + 1, strlen(end));
}

/* PostgreSQL numbers its functions anew for each query, so "evalexpr_74_3" would never add up. */
static void drop_postgresql_numbers(char *name)
{
    if (!g_str_has_prefix(name, "evalexpr_") && !g_str_has_prefix(name, "deform_"))
        return;
    char *numbers = strchr(name, '_');
    if (g_regex_match_simple("^_\\d+_\\d+$", numbers, G_REGEX_RAW, 0))
        *numbers = '\0';
}

char *demangle(const char *symbol, bool is_generated)
{
    char *name = is_generated || strstr(symbol, "._") ? demangle_julia(symbol) : NULL;
    if (name)
        return name;

    g_autofree char *bare = g_strdup(symbol);
    bool is_stub = g_str_has_suffix(bare, "@plt");
    char *version = strchr(bare, '@');
    if (version && version > bare && (is_stub || !is_generated))
        *version = '\0';
    drop_clone_suffix(bare);
    drop_orc_promotion(bare);
    if (is_generated)
        drop_postgresql_numbers(bare);

    char *demangled =
        cplus_demangle(bare, DMGL_ANSI | (g_str_has_prefix(bare, "_D") ? DMGL_DLANG : DMGL_AUTO));
    name = g_strconcat(demangled ? demangled : bare, is_stub ? "@plt" : NULL, NULL);
    free(demangled);
    drop_numba_tags(name);
    return name;
}
