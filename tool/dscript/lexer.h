/* Cuts the text of a .d file into tokens. */
#pragma once

#include "dscript/dscript.h"

enum token_kind {
    TOKEN_END,
    TOKEN_LINE_END, /* closes a directive */
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_QUOTED,
    TOKEN_SYMBOL, /* any other character */
};

struct token {
    enum token_kind kind;
    const char *text; /* interned */
    struct place place;
    bool included; /* from a file that the preprocessor brought in */
};

/* Two arrays of tokens, each closed by TOKEN_END. A directive starts with its `#`. */
typedef struct lexed {
    GArray *code, *directives;
} lexed;

/* Obeys line markers such as `# 3 "probes.d"`, and leaves them out of the directives. */
lexed *lex(const char *text, const char *file, GError **error);
void lexed_free(lexed *tokens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lexed, lexed_free)

/* The preprocessor keeps lines but squeezes spaces. This gives tokens their true columns back. */
void lexed_restore_columns(lexed *preprocessed, const lexed *original);
