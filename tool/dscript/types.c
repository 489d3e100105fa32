/*
 * Apple's linker learns a probe's types from its symbol, so a type must be spelled exactly as
 * Apple's dtrace spells it: no qualifiers, `long` for `long int`, but `unsigned` and `unsigned int`
 * kept apart. The other targets need only to know what kind of value it holds.
 *
 * A name that the file never defines is taken for a typedef of the C code's. SystemTap's dtrace
 * does not look at types at all, and many files rely on that.
 */
#include "dscript/types.h"

#include <string.h>

struct type_scope {
    GHashTable *typedefs; /* name to struct dtype */
    GHashTable *complete; /* "union u", for each tag that has had a body */
};

/* DTrace's own typedefs, and some that the files of Linux projects use without defining them. */
static const struct {
    const char *name, *scalar;
    enum {
        IN_C_AND_D,
        IN_D,
        IN_C
    } known;
} integer_names[] = {
    {"int8_t", "signed char"},
    {"int16_t", "short"},
    {"int32_t", "int"},
    {"int64_t", "long long"},
    {"uint8_t", "unsigned char"},
    {"uint16_t", "unsigned short"},
    {"uint32_t", "unsigned int"},
    {"uint64_t", "unsigned long long"},
    {"intptr_t", "long"},
    {"uintptr_t", "unsigned long"},
    {"ptrdiff_t", "long"},
    {"size_t", "unsigned long"},
    {"ssize_t", "long"},
    {"pid_t", "int"},
    {"id_t", "unsigned long long"},
    {"uchar_t", "unsigned char", IN_D},
    {"ushort_t", "unsigned short", IN_D},
    {"uint_t", "unsigned int", IN_D},
    {"ulong_t", "unsigned long", IN_D},
    {"u_longlong_t", "unsigned long long", IN_D},
    {"bool", "_Bool", IN_C},
};

static void define(type_scope *scope, const char *name, struct dtype type)
{
    type.d_base = name;
    type.declarator = "";
    g_hash_table_insert(scope->typedefs, (char *)name, g_memdup2(&type, sizeof type));
}

type_scope *type_scope_new(void)
{
    type_scope *scope = g_new(type_scope, 1);
    scope->typedefs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    scope->complete = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(integer_names); i++) {
        const char *name = integer_names[i].name, *scalar = integer_names[i].scalar;
        define(scope, name,
               (struct dtype){.c_base = integer_names[i].known == IN_D ? scalar : name,
                              .own_typedef = integer_names[i].known == IN_C,
                              .value = DVALUE_INTEGER,
                              .scalar = scalar});
    }
    define(scope, "string", (struct dtype){.c_base = "const char *", .value = DVALUE_STRING});
    return scope;
}

void type_scope_free(type_scope *scope)
{
    g_hash_table_unref(scope->typedefs);
    g_hash_table_unref(scope->complete);
    g_free(scope);
}

static const char *joined(const char *first, const char *second, const char *third)
{
    g_autofree char *text = g_strconcat(first, second, third, NULL);
    return g_intern_string(g_strstrip(text));
}

static bool skip_qualifiers(struct cursor *cursor)
{
    static const char *const qualifiers[] = {
        "const",         "volatile", "restrict", "__restrict", "__restrict__",
        "__extension__", "register", "userland", NULL,
    };
    for (;;) {
        if (cursor_sees_one_of(cursor, qualifiers) >= 0)
            cursor_next(cursor);
        else if (!cursor_accept(cursor, "__attribute__"))
            return true;
        else if (cursor_sees(cursor, "(") && !cursor_skip_brackets(cursor))
            return false;
    }
}

/* In the order in which DTrace writes them. */
static const char *const keywords[] = {"signed", "unsigned", "short",  "long", "int", "char",
                                       "_Bool",  "float",    "double", "void", NULL};

static bool parse_keywords(struct cursor *cursor, struct dtype *type)
{
    struct place place = cursor->at->place;
    unsigned counts[G_N_ELEMENTS(keywords)] = {0};
    for (int keyword; (keyword = cursor_sees_one_of(cursor, keywords)) >= 0;) {
        counts[keyword]++;
        cursor_next(cursor);
        if (!skip_qualifiers(cursor))
            return false;
    }
    g_autoptr(GString) words = g_string_new(NULL);
    for (int keyword = 0; keywords[keyword]; keyword++)
        while (counts[keyword]-- > 0)
            g_string_append_printf(words, "%s ", keywords[keyword]);
    if (!g_regex_match_simple("^((un)?signed )?(char |(short |(long ){0,2})(int )?)$|"
                              "^(_Bool|float|(long )?double|void) $",
                              words->str, 0, 0))
        return FAIL_AT(cursor->error, place, "expected a type, but `%.80s` is not one",
                       g_strchomp(words->str));
    g_string_replace(words, "short int", "short", 0);
    g_string_replace(words, "long int", "long", 0);

    const char *name = joined(words->str, "", "");
    bool floating = strstr(name, "float") || strstr(name, "double");
    *type = (struct dtype){.d_base = name, .c_base = name, .declarator = "", .scalar = name};
    type->value = strstr(name, "void") ? DVALUE_VOID : floating ? DVALUE_FLOATING : DVALUE_INTEGER;
    return true;
}

static bool parse_tagged(struct cursor *cursor, type_scope *scope, struct dtype *type)
{
    const char *keyword = cursor_next(cursor)->text;
    if (!skip_qualifiers(cursor))
        return false;
    if (cursor->at->kind != TOKEN_WORD && !cursor_sees(cursor, "{"))
        return EXPECTED(cursor, "a tag or `{`");
    const char *tag = cursor->at->kind == TOKEN_WORD ? cursor_next(cursor)->text : "";
    const char *name = joined(keyword, " ", tag);
    if (cursor_sees(cursor, "{")) {
        g_hash_table_add(scope->complete, (char *)name);
        if (!cursor_skip_brackets(cursor))
            return false;
    }
    /* To DTrace, every tag without a body is a struct. */
    bool complete = g_hash_table_contains(scope->complete, name);
    *type =
        (struct dtype){.d_base = complete ? name : joined("struct", " ", tag),
                       .c_base = name,
                       .declarator = "",
                       .value = g_str_equal(keyword, "enum") ? DVALUE_INTEGER : DVALUE_AGGREGATE,
                       .scalar = "int"};
    return true;
}

bool parse_specifiers(struct cursor *cursor, type_scope *scope, struct dtype *type)
{
    static const char *const tagged[] = {"struct", "union", "enum", NULL};
    if (!skip_qualifiers(cursor))
        return false;
    if (cursor_sees_one_of(cursor, keywords) >= 0)
        return parse_keywords(cursor, type);
    if (cursor_sees_one_of(cursor, tagged) >= 0)
        return parse_tagged(cursor, scope, type);
    if (cursor->at->kind != TOKEN_WORD)
        return EXPECTED(cursor, "a type");

    const char *name = cursor_next(cursor)->text;
    const struct dtype *known = g_hash_table_lookup(scope->typedefs, name);
    *type = known ? *known : (struct dtype){name, name, "", .own_typedef = true};
    return true;
}

static void make_pointer(struct dtype *type)
{
    bool to_char = type->value == DVALUE_INTEGER && g_str_equal(type->scalar, "char");
    type->value = to_char ? DVALUE_STRING : DVALUE_POINTER;
}

static bool parse_stars(struct cursor *cursor, struct dtype *type, GString *spelling)
{
    while (skip_qualifiers(cursor)) {
        if (!cursor_accept(cursor, "*"))
            return true;
        g_string_append_c(spelling, '*');
        make_pointer(type);
    }
    return false;
}

static bool parse_dimensions(struct cursor *cursor, struct dtype *type, GString *spelling)
{
    while (cursor_sees(cursor, "[")) {
        g_string_append_printf(spelling, "[%" G_GUINT64_FORMAT "]",
                               g_ascii_strtoull(cursor->at[1].text, NULL, 0));
        make_pointer(type);
        if (!cursor_skip_brackets(cursor))
            return false;
    }
    return true;
}

static bool parse_name(struct cursor *cursor, const char **name)
{
    if (cursor_sees_one_of(cursor, keywords) >= 0)
        return EXPECTED(cursor, "a name or `,`");
    *name = cursor->at->kind == TOKEN_WORD ? cursor_next(cursor)->text : NULL;
    return true;
}

bool parse_declarator(struct cursor *cursor, struct dtype *type, const char **name)
{
    g_autoptr(GString) spelling = g_string_new(NULL);
    g_autoptr(GString) inner = g_string_new(NULL); /* the stars of `(*name)` */
    if (!parse_stars(cursor, type, spelling))
        return false;
    bool nested = cursor_accept(cursor, "(");
    if ((nested && !parse_stars(cursor, type, inner)) || !parse_name(cursor, name))
        return false;
    if (nested && !cursor_accept(cursor, ")"))
        return EXPECTED(cursor, "`)`");
    if (inner->len > 0)
        g_string_append_printf(spelling, "(%s)", inner->str);

    if (cursor_sees(cursor, "(")) {
        if (!cursor_skip_brackets(cursor))
            return false;
        /* DTrace has one function type. */
        *type = (struct dtype){"int", "int", .value = DVALUE_POINTER};
        g_string_printf(spelling, "(%s)()", inner->len > 0 ? inner->str : "*");
    } else if (!parse_dimensions(cursor, type, spelling)) {
        return false;
    }
    type->declarator = g_intern_string(spelling->str);
    return skip_qualifiers(cursor);
}

bool parse_typedef(struct cursor *cursor, type_scope *scope)
{
    struct dtype base;
    if (!parse_specifiers(cursor, scope, &base))
        return false;
    do {
        struct dtype type = base;
        const char *name;
        if (!parse_declarator(cursor, &type, &name))
            return false;
        if (!name)
            return EXPECTED(cursor, "a name for the type");
        /* <stdint.h> defines again what DTrace builds in. */
        const struct dtype *known = g_hash_table_lookup(scope->typedefs, name);
        type.c_base = name;
        type.own_typedef = true;
        if (!known || known->own_typedef)
            define(scope, name, type);
    } while (cursor_accept(cursor, ","));
    return cursor_accept(cursor, ";") || EXPECTED(cursor, "`;` after the typedef");
}
