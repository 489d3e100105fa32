/* The part of C's declarations that says what a probe's arguments are. */
#pragma once

#include "dscript/cursor.h"

/* The typedefs and tags seen so far, starting with those that DTrace builds in. */
typedef struct type_scope type_scope;

type_scope *type_scope_new(void);
void type_scope_free(type_scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(type_scope, type_scope_free)

/* Reads `const struct item`, with the body of a struct, union or enum if it has one. */
bool parse_specifiers(struct cursor *cursor, type_scope *scope, struct dtype *type);

/* Reads `*name[2]`, and applies it to the type. The name is NULL if there is none. */
bool parse_declarator(struct cursor *cursor, struct dtype *type, const char **name);

/* Reads what follows the word `typedef`, up to and including the semicolon. */
bool parse_typedef(struct cursor *cursor, type_scope *scope);
