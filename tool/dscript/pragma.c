#include "dscript/pragma.h"

#include "base/text.h"
#include "dscript/cursor.h"

/* A word's index is its number in DTrace. */
static const char *const stabilities[] = {"Internal", "Private", "Obsolete", "External", "Unstable",
                                          "Evolving", "Stable",  "Standard", NULL};
static const char *const classes[] = {"Unknown", "CPU", "Platform", "Group", "ISA", "Common", NULL};
static const char *const parts[] = {"provider", "module", "function", "name", "args", NULL};

static bool parse_choice(struct cursor *cursor, const char *const *choices, guint8 *index)
{
    for (*index = 0; choices[*index]; ++*index)
        if (g_ascii_strcasecmp(cursor->at->text, choices[*index]) == 0)
            return cursor_next(cursor);
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    g_autofree char *what = g_strconcat("one of ", list, NULL);
    return EXPECTED(cursor, what);
}

/* Evolving/Evolving/Common provider NAME PART */
static bool parse_attributes(struct cursor *cursor, dscript *script)
{
    struct dstability stability = {7, 7, 5}; /* what is left out is Standard/Standard/Common */
    if (!parse_choice(cursor, stabilities, &stability.name) ||
        (cursor_accept(cursor, "/") && !parse_choice(cursor, stabilities, &stability.data)) ||
        (cursor_accept(cursor, "/") && !parse_choice(cursor, classes, &stability.dependency)))
        return false;
    if (!cursor_accept(cursor, "provider")) {
        bool of_variable = cursor->at->kind == TOKEN_WORD && cursor->at[1].kind == TOKEN_LINE_END;
        return of_variable || EXPECTED(cursor, "`provider`");
    }
    if (cursor->at->kind != TOKEN_WORD)
        return EXPECTED(cursor, "a provider's name");

    const struct token *name = cursor_next(cursor);
    guint8 part;
    if (!parse_choice(cursor, parts, &part))
        return false;
    struct dprovider *provider = dscript_find_provider(script, name->text);
    if (provider)
        provider->stability[part] = stability;
    else
        say("%s:%u: note: there is no provider `%s`, so this pragma does nothing", name->place.file,
            name->place.line, name->text);
    return true;
}

static bool parse_pragma(struct cursor *cursor, dscript *script)
{
    static const char *const for_scripts[] = {"binding", "depends_on", "ident", NULL};
    if (cursor_accept(cursor, "attributes"))
        return parse_attributes(cursor, script);
    if (cursor_accept(cursor, "option")) {
        script->lazy |= cursor_sees(cursor, "lazyload");
        return true;
    }
    return cursor_sees_one_of(cursor, for_scripts) >= 0 ||
           EXPECTED(cursor, "`attributes`, `option`, `binding` or `depends_on`");
}

bool apply_pragmas(dscript *script, const GArray *directives, GError **error)
{
    struct cursor cursor = {(struct token *)directives->data, error};
    while (cursor_accept(&cursor, "#")) {
        if (cursor_accept(&cursor, "pragma") && cursor_accept(&cursor, "D") &&
            !parse_pragma(&cursor, script))
            return false;
        while (cursor_next(&cursor)->kind != TOKEN_LINE_END)
            continue;
    }
    return true;
}
