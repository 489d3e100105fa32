#include "dscript/cursor.h"

const struct token *cursor_next(struct cursor *cursor)
{
    return cursor->at->kind == TOKEN_END ? cursor->at : cursor->at++;
}

bool cursor_sees(const struct cursor *cursor, const char *text)
{
    return g_str_equal(cursor->at->text, text);
}

int cursor_sees_one_of(const struct cursor *cursor, const char *const *texts)
{
    for (int i = 0; texts[i]; i++)
        if (cursor_sees(cursor, texts[i]))
            return i;
    return -1;
}

bool cursor_accept(struct cursor *cursor, const char *text)
{
    return cursor_sees(cursor, text) && cursor_next(cursor);
}

static char *describe(const struct token *token)
{
    if (token->kind == TOKEN_END || token->kind == TOKEN_LINE_END)
        return g_strdup(token->kind == TOKEN_END ? "the end of the file" : "the end of the line");
    if (g_ascii_isgraph(*token->text))
        return g_strdup_printf("`%.80s`", token->text);
    /* By its number, since it may be invisible. */
    gunichar character = g_utf8_get_char_validated(token->text, -1);
    return g_unichar_validate(character) ? g_strdup_printf("the character U+%04X", character)
                                         : g_strdup_printf("the byte 0x%02x", *token->text & 0xff);
}

void cursor_complain(const struct cursor *cursor, const char *what)
{
    g_autofree char *found = describe(cursor->at);
    place_error(cursor->error, cursor->at->place, "expected %s, but found %s", what, found);
}

bool cursor_skip_brackets(struct cursor *cursor)
{
    const struct token *first = cursor->at;
    const char *closing = cursor_sees(cursor, "(") ? ")" : cursor_sees(cursor, "[") ? "]" : "}";
    unsigned depth = 0;
    do {
        if (cursor->at->kind == TOKEN_END)
            return FAIL_AT(cursor->error, first->place, "expected `%s` to close this `%s`", closing,
                           first->text);
        depth += cursor_sees(cursor, first->text) - cursor_sees(cursor, closing);
        cursor_next(cursor);
    } while (depth > 0);
    return true;
}
