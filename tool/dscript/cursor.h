/* Walks tokens for the parsers, and words their complaints. */
#pragma once

#include "dscript/lexer.h"

/* A position among tokens. It never moves past TOKEN_END. */
struct cursor {
    const struct token *at;
    GError **error;
};

const struct token *cursor_next(struct cursor *cursor);
bool cursor_sees(const struct cursor *cursor, const char *text);
/* The index of the current token in a list that ends with NULL, or -1. */
int cursor_sees_one_of(const struct cursor *cursor, const char *const *texts);
/* Moves on if the current token is this one. */
bool cursor_accept(struct cursor *cursor, const char *text);
/* Reports "expected WHAT, but found ..." at the current token. */
void cursor_complain(const struct cursor *cursor, const char *what);
#define EXPECTED(cursor, what) (cursor_complain(cursor, what), false)
/* Moves past the bracket that closes the current one. */
bool cursor_skip_brackets(struct cursor *cursor);
