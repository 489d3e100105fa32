/* Text in columns, for a terminal. */
#pragma once

#include <stdio.h>

enum {
    PAGE_WIDTH = 80, /* the least, and that of a pipe */
    WIDEST_PAGE = 132
};

#define STYLE_PLAIN "\033[0m"
#define STYLE_BOLD "\033[1m"
#define STYLE_FAINT "\033[2m"
#define STYLE_RED "\033[31m"
#define STYLE_BLUE "\033[34m"

/* What COLUMNS asks for, or else the terminal's width, within reason. */
int page_width(FILE *out);

/* The style on a terminal, unless NO_COLOR is set; otherwise "". */
const char *styled(FILE *out, const char *style);

/* Starts a section. */
void print_title(FILE *out, const char *title);

/* In columns. */
int text_width(const char *text);

/* A copy of at most `width` columns, without the middle if need be. */
char *text_fitted(const char *text, int width);

/* The same for a function, which first loses its type arguments, and then its outer qualifiers. */
char *function_fitted(const char *name, int width);

/* These print the same, and return how many columns they used. */
int print_fitted(FILE *out, const char *text, int width);
int print_function(FILE *out, const char *name, int width);

/* Prints exactly `width` columns. */
void print_padded(FILE *out, const char *text, int width);

/* Ends a line that has used `indent` columns with text that wraps, but not inside a `command`. */
void print_wrapped(FILE *out, const char *text, int indent);
