/*
 *   file       = { provider | typedef | declaration | clause }
 *   provider   = "provider" NAME "{" { probe } "}" [ ";" ]
 *   probe      = "probe" NAME parameters [ ":" parameters ] ";"
 *   parameters = "(" [ "void" | parameter { "," parameter } ] ")"
 *
 * Other declarations and clauses mean nothing to a header, and are skipped. In the file itself they
 * must start like one, so that a misspelt `provider` is an error. In an included file, which may be
 * any C header, whatever is not understood is skipped.
 */
#include "dscript/parser.h"

#include "dscript/pragma.h"
#include "dscript/types.h"

enum {
    MAX_PROVIDERS = 1024
};

struct parser {
    struct cursor cursor;
    type_scope *scope;
    dscript *script;
};

static bool parse_parameter(struct parser *parser, GArray *parameters)
{
    struct cursor *cursor = &parser->cursor;
    struct dparameter parameter = {.place = cursor->at->place};
    if (!parse_specifiers(cursor, parser->scope, &parameter.type) ||
        !parse_declarator(cursor, &parameter.type, &parameter.name))
        return false;
    if (parameter.type.value != DVALUE_VOID)
        g_array_append_val(parameters, parameter);
    else if (parameter.name || parameters->len > 0 || cursor_sees(cursor, ","))
        return FAIL_AT(cursor->error, parameter.place,
                       "expected a type with a value; `void` can only stand alone");
    return true;
}

static bool parse_parameters(struct parser *parser, GArray *parameters)
{
    struct cursor *cursor = &parser->cursor;
    if (!cursor_accept(cursor, "("))
        return EXPECTED(cursor, cursor_sees(cursor, "-") ? "`(`, or `__` for a hyphen" : "`(`");
    if (cursor_accept(cursor, ")"))
        return true;
    do {
        if (!parse_parameter(parser, parameters))
            return false;
    } while (cursor_accept(cursor, ","));
    return cursor_accept(cursor, ")") || EXPECTED(cursor, "`,` or `)`");
}

static bool parse_probe(struct parser *parser, struct dprovider *provider)
{
    struct cursor *cursor = &parser->cursor;
    if (cursor->at->kind != TOKEN_WORD)
        return EXPECTED(cursor, "the probe's name");
    const struct token *name = cursor_next(cursor);

    /* The translated parameters are what a script sees. The program passes the native ones. */
    g_autoptr(GArray) native = g_array_new(FALSE, FALSE, sizeof(struct dparameter));
    g_autoptr(GArray) translated = g_array_new(FALSE, FALSE, sizeof(struct dparameter));
    if (!parse_parameters(parser, native) ||
        (cursor_accept(cursor, ":") && !parse_parameters(parser, translated)))
        return false;
    if (!cursor_accept(cursor, ";"))
        return EXPECTED(cursor, "`;` after the probe");
    return dscript_add_probe(parser->script, provider, name->text, native, name->place,
                             cursor->error);
}

static bool parse_provider(struct parser *parser)
{
    struct cursor *cursor = &parser->cursor;
    if (cursor->at->kind != TOKEN_WORD)
        return EXPECTED(cursor, "the provider's name");
    const struct token *name = cursor_next(cursor);
    struct dprovider *provider = dscript_open_provider(parser->script, name->text, name->place);
    if (parser->script->providers->len > MAX_PROVIDERS)
        return FAIL_AT(cursor->error, name->place, "expected at most %d providers", MAX_PROVIDERS);
    if (!cursor_accept(cursor, "{"))
        return EXPECTED(cursor, "`{`");

    while (!cursor_accept(cursor, "}")) {
        if (cursor_accept(cursor, ";"))
            continue;
        if (!cursor_accept(cursor, "probe"))
            return EXPECTED(cursor, "`probe` or `}`");
        if (!parse_probe(parser, provider))
            return false;
    }
    return true;
}

static bool sees_provider(const struct cursor *cursor)
{
    return cursor_sees(cursor, "provider") && cursor->at[1].kind == TOKEN_WORD &&
           g_str_equal(cursor->at[2].text, "{");
}

/* Moves past the next `;` or block. */
static bool skip_statement(struct cursor *cursor)
{
    while (!cursor_accept(cursor, ";")) {
        if (cursor_sees(cursor, "{"))
            return cursor_skip_brackets(cursor);
        if (cursor->at->kind == TOKEN_END || sees_provider(cursor))
            return EXPECTED(cursor, "`;`");
        cursor_next(cursor);
    }
    return true;
}

static bool parse_declaration(struct parser *parser)
{
    static const char *const tagged[] = {"struct", "union", "enum", NULL};
    /* Some configure scripts try -G on `BEGIN{}`. */
    static const char *const skipped[] = {"extern", "inline", "translator", "self",   "this",
                                          "BEGIN",  "END",    "ERROR",      "dtrace", NULL};
    struct cursor *cursor = &parser->cursor;
    struct dtype type;
    cursor_accept(cursor, "__extension__");
    if (cursor_accept(cursor, "typedef"))
        return parse_typedef(cursor, parser->scope);
    if (cursor_sees_one_of(cursor, tagged) >= 0)
        return parse_specifiers(cursor, parser->scope, &type) && skip_statement(cursor);
    if (cursor_sees_one_of(cursor, skipped) >= 0)
        return skip_statement(cursor);
    return EXPECTED(cursor, "`provider` or a type's definition");
}

static void skim_declaration(struct parser *parser)
{
    struct parser attempt = *parser;
    attempt.cursor.error = NULL;
    if (!parse_declaration(&attempt)) {
        attempt.cursor.at = parser->cursor.at;
        skip_statement(&attempt.cursor);
    }
    parser->cursor.at = attempt.cursor.at;
}

static bool parse_file(struct parser *parser, bool need_provider)
{
    struct cursor *cursor = &parser->cursor;
    while (cursor->at->kind != TOKEN_END) {
        if (cursor_accept(cursor, ";"))
            continue;
        if (cursor_accept(cursor, "provider")) {
            need_provider = false;
            if (!parse_provider(parser))
                return false;
        } else if (cursor->at->included) {
            skim_declaration(parser);
        } else if (!parse_declaration(parser)) {
            return false;
        }
    }
    return !need_provider || EXPECTED(cursor, "`provider`");
}

bool dscript_read(dscript *script, const char *path, const struct preprocessing *preprocessing,
                  bool need_provider, GError **error)
{
    g_autoptr(lexed) tokens = source_read(path, preprocessing, error);
    if (!tokens)
        return false;
    g_autoptr(type_scope) scope = type_scope_new();
    struct parser parser = {{(struct token *)tokens->code->data, error}, scope, script};
    return parse_file(&parser, need_provider) && apply_pragmas(script, tokens->directives, error);
}
