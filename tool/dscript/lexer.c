#include "dscript/lexer.h"

#include <stdlib.h>
#include <string.h>

struct lexer {
    const char *at;
    struct place place;
    const char *main_file;
    lexed *tokens;
};

static void advance(struct lexer *lexer, size_t bytes)
{
    for (; bytes > 0; bytes--, lexer->at++) {
        if (*lexer->at == '\n')
            lexer->place = (struct place){lexer->place.file, lexer->place.line + 1, 1};
        else if ((*lexer->at & 0xc0) != 0x80) /* not the middle of a UTF-8 character */
            lexer->place.column++;
    }
}

/* Skips spaces and comments, up to the end of the line. */
static bool skip_blanks(struct lexer *lexer, GError **error)
{
    for (;;) {
        advance(lexer, strspn(lexer->at, " \t\f\v"));
        if (g_str_has_prefix(lexer->at, "\\\n")) {
            advance(lexer, 2);
        } else if (g_str_has_prefix(lexer->at, "//")) {
            advance(lexer, strcspn(lexer->at, "\n"));
        } else if (g_str_has_prefix(lexer->at, "/*")) {
            const char *end = strstr(lexer->at + 2, "*/");
            if (!end)
                return FAIL_AT(error, lexer->place, "expected `*/` to close this comment");
            advance(lexer, end + 2 - lexer->at);
        } else {
            return true;
        }
    }
}

/* Zero if the quote is not closed on its line, as in `#error don't`. */
static size_t quoted_length(const char *text)
{
    for (size_t i = 1; text[i] && text[i] != '\n'; i++) {
        if (text[i] == text[0])
            return i + 1;
        if (text[i] == '\\' && text[i + 1])
            i++;
    }
    return 0;
}

static enum token_kind classify(const char *text, size_t *length)
{
    *length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    if (*length > 0)
        return g_ascii_isdigit(*text) ? TOKEN_NUMBER : TOKEN_WORD;
    if (*text == '\0')
        return TOKEN_END;
    if ((*text == '"' || *text == '\'') && (*length = quoted_length(text)) > 0)
        return TOKEN_QUOTED;
    *length = g_utf8_find_next_char(text, NULL) - text;
    return *text == '\n' ? TOKEN_LINE_END : TOKEN_SYMBOL;
}

static const char *intern(const char *text, size_t length)
{
    g_autoptr(GString) copy = g_string_new_len(text, length);
    /* GCC's preprocessor writes é as \U000000e9, which an error should not blame on the user. */
    if (g_str_has_prefix(text, "\\U000")) {
        g_autofree char *digits = g_strndup(text + 2, 8);
        g_string_append_unichar(g_string_truncate(copy, 0), strtoul(digits, NULL, 16) ?: '\\');
    }
    return g_intern_string(copy->str);
}

static bool read_token(struct lexer *lexer, struct token *token, GError **error)
{
    if (!skip_blanks(lexer, error))
        return false;
    size_t length;
    enum token_kind kind = classify(lexer->at, &length);
    *token = (struct token){kind, intern(lexer->at, length), lexer->place,
                            lexer->place.file != lexer->main_file};
    advance(lexer, length);
    return true;
}

/* `# 3 "probes.d"` and `#line 3` name the line that follows them. */
static bool obey_line_marker(struct lexer *lexer, const struct token *word)
{
    if (g_str_equal(word->text, "line"))
        word++;
    if (word->kind != TOKEN_NUMBER)
        return false;
    lexer->place.line = strtoul(word->text, NULL, 10);
    if (word[1].kind == TOKEN_QUOTED) {
        g_autofree char *escaped = g_strndup(word[1].text + 1, strlen(word[1].text) - 2);
        g_autofree char *file = g_strcompress(escaped);
        lexer->place.file = g_intern_string(file);
    }
    return true;
}

static bool read_directive(struct lexer *lexer, struct token token, GError **error)
{
    GArray *directives = lexer->tokens->directives;
    unsigned start = directives->len;
    while (token.kind != TOKEN_END && token.kind != TOKEN_LINE_END) {
        g_array_append_val(directives, token);
        if (!read_token(lexer, &token, error))
            return false;
    }
    token.kind = TOKEN_LINE_END;
    g_array_append_val(directives, token);
    if (obey_line_marker(lexer, &g_array_index(directives, struct token, start + 1)))
        g_array_set_size(directives, start);
    return true;
}

static bool read_tokens(struct lexer *lexer, GError **error)
{
    struct token token;
    bool line_start = true;
    do {
        if (!read_token(lexer, &token, error))
            return false;
        if (line_start && g_str_equal(token.text, "#")) {
            if (!read_directive(lexer, token, error))
                return false;
            continue;
        }
        line_start = token.kind == TOKEN_LINE_END;
        if (!line_start)
            g_array_append_val(lexer->tokens->code, token);
    } while (token.kind != TOKEN_END);
    g_array_append_val(lexer->tokens->directives, token);
    return true;
}

lexed *lex(const char *text, const char *file, GError **error)
{
    lexed *tokens = g_new(lexed, 1);
    tokens->code = g_array_new(FALSE, FALSE, sizeof(struct token));
    tokens->directives = g_array_new(FALSE, FALSE, sizeof(struct token));
    file = g_intern_string(file);
    if (!read_tokens(&(struct lexer){text, {file, 1, 1}, file, tokens}, error))
        g_clear_pointer(&tokens, lexed_free);
    return tokens;
}

void lexed_free(lexed *tokens)
{
    g_array_unref(tokens->code);
    g_array_unref(tokens->directives);
    g_free(tokens);
}

/*
 * Each token takes the column of the next one like it on its original line. One that has no such
 * twin came from a macro, and takes the column at which the two lines part.
 */
static void restore_columns(GArray *preprocessed, const GArray *original)
{
    const struct token *next = (struct token *)original->data;
    struct token *token = (struct token *)preprocessed->data;
    for (; token->kind != TOKEN_END; token++) {
        if (token->included)
            continue;
        while (next->kind != TOKEN_END && next->place.line < token->place.line)
            next++;
        const struct token *twin = next;
        while (twin->kind != TOKEN_END && twin->place.line == token->place.line &&
               twin->text != token->text)
            twin++;
        if (twin->kind != TOKEN_END && twin->place.line == token->place.line) {
            token->place.column = twin->place.column;
            next = twin + 1;
        } else if (next->place.line == token->place.line) {
            token->place.column = next->place.column;
        }
    }
    *token = g_array_index(original, struct token, original->len - 1);
}

void lexed_restore_columns(lexed *preprocessed, const lexed *original)
{
    restore_columns(preprocessed->code, original->code);
    restore_columns(preprocessed->directives, original->directives);
}
