#include "runtimes/julia/names.h"

#include <glib.h>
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
char *julia_demangle(const char *symbol, bool is_generated)
{
    if (!is_generated && !strstr(symbol, "._"))
        return NULL;
    static GRegex *pattern;
    if (g_once_init_enter(&pattern))
        g_once_init_leave(&pattern,
                          g_regex_new("^(?:julia_|japi[13]_|(jfptr_|jlcapi_|jlplt_|j[13]?_))(.+)"
                                      "(?<!\\.clone)_u?\\d+(?:\\.\\w+)*$",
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

/* The name of an inlined method ends with a semicolon. */
void julia_tidy_name(char *name)
{
    if (g_str_has_suffix(name, ";"))
        name[strlen(name) - 1] = '\0';
}
