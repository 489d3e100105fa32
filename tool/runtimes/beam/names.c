#include "runtimes/beam/names.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

#define ELIXIR "'Elixir."
#define MACRO "MACRO-"

/* Moves past an atom, which is quoted or else ends at `stop`. NULL unless `stop` follows it. */
static char *take_atom(const char **text, char stop)
{
    g_autoptr(GString) atom = g_string_new(NULL);
    const char *at = *text;
    bool is_quoted = *at == '\'';
    for (at += is_quoted; *at && *at != (is_quoted ? '\'' : stop); at++) {
        at += at[0] == '\\' && (at[1] == '\\' || at[1] == '\'');
        g_string_append_c(atom, *at);
    }
    at += is_quoted && *at;
    if (*at != stop)
        return NULL;
    *text = at + 1;
    return g_strdup(atom->str);
}

/* A macro is a function with one more argument, its caller's environment. */
static char *spell_elixir(const char *module, const char *function, long arity)
{
    if (g_str_has_prefix(function, MACRO) && arity > 0) {
        function += strlen(MACRO);
        arity--;
    }
    const char *quote = strpbrk(function, " ^") ? "\"" : "";
    return g_strdup_printf("%s.%s%s%s/%ld", module, quote, function, quote, arity);
}

/* The compiler calls an anonymous function "-parent/arity-fun-0-", or the like. */
static char *elixir_name(const char *symbol)
{
    g_autofree char *module = take_atom(&symbol, ':');
    g_autofree char *function = module ? take_atom(&symbol, '/') : NULL;
    if (!function)
        return NULL;
    const char *alias = module + strlen(ELIXIR) - 1;
    long arity = strtol(symbol, NULL, 10);
    g_auto(GStrv) parts =
        g_regex_split_simple("^-(.+)/(\\d{1,3})-[^-/]+-\\d+-$", function, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3)
        return spell_elixir(alias, function, arity);
    g_autofree char *parent = spell_elixir(alias, parts[1], strtol(parts[2], NULL, 10));
    return g_strdup_printf("anonymous fn/%ld in %s", arity, parent);
}

char *beam_name(const char *symbol)
{
    if (g_str_has_suffix(symbol, "::codeHeader") || g_str_has_suffix(symbol, "::codeFooter"))
        return g_strdup("[trampoline]");
    if (g_str_has_prefix(symbol, "global::"))
        return g_strdup(symbol + strlen("global::"));
    if (g_str_equal(symbol, BEAM_BOTTOM))
        return g_strdup("[Erlang process]");
    char *name = g_str_has_prefix(symbol, ELIXIR) ? elixir_name(symbol) : NULL;
    return name ?: g_strdup(symbol);
}
