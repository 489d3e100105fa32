#include "views/columns.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ELLIPSIS "..."
#define ANONYMOUS "(anonymous namespace)"

enum {
    SHORTEST_WITH_TAIL = 16 /* two scraps say less than a beginning */
};

static int width_of(const char *character)
{
    gunichar value = g_utf8_get_char(character);
    return g_unichar_iszerowidth(value) ? 0 : 1 + g_unichar_iswide(value);
}

int text_width(const char *text)
{
    int width = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        width += width_of(at);
    return width;
}

char *text_fitted(const char *text, int width)
{
    if (text_width(text) <= MAX(width, 0))
        return g_strdup(text);
    int room = width - (int)strlen(ELLIPSIS), used = 0;
    const char *head = text, *tail = text + strlen(text);
    int head_room = room < SHORTEST_WITH_TAIL ? room : room / 2;
    for (; used + width_of(head) <= head_room; head = g_utf8_next_char(head))
        used += width_of(head);
    for (; used + width_of(g_utf8_prev_char(tail)) <= room; tail = g_utf8_prev_char(tail))
        used += width_of(g_utf8_prev_char(tail));
    return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(head - text), text, tail);
}

/* "map<K, V>::find" becomes "map<>::find". */
static char *without_type_arguments(const char *name)
{
    GString *kept = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth -= depth > 0 && *at == '>' && at[-1] != '-';
        if (depth == 0)
            g_string_append_c(kept, *at);
        depth += *at == '<' && at > name && (depth > 0 || g_ascii_isalnum(at[-1]));
    }
    if (depth > 0) /* it was operator< */
        g_string_assign(kept, name);
    return g_string_free(kept, FALSE);
}

/* What follows the first package, namespace or class; or NULL if there is none. */
static const char *after_qualifier(const char *name)
{
    const char *end = name + strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_$/<>");
    if (g_str_has_prefix(name, ANONYMOUS))
        end = name + strlen(ANONYMOUS);
    return end == name                   ? NULL
           : *end == '.'                 ? end + 1
           : g_str_has_prefix(end, "::") ? end + 2
                                         : NULL;
}

char *function_fitted(const char *name, int width)
{
    if (text_width(name) <= width)
        return g_strdup(name);
    g_autofree char *plain = without_type_arguments(name);
    int excess = text_width(plain) - width;
    if (excess <= 0)
        return g_steal_pointer(&plain);
    const char *rest = plain;
    for (const char *next; (next = after_qualifier(rest));) {
        rest = next;
        if (rest - plain >= excess + (int)strlen(ELLIPSIS))
            return g_strconcat(ELLIPSIS, rest, NULL);
    }
    return text_fitted(rest, width);
}

int print_function(FILE *out, const char *name, int width)
{
    g_autofree char *fitted = function_fitted(name, width);
    return print_fitted(out, fitted, width);
}

int print_fitted(FILE *out, const char *text, int width)
{
    g_autofree char *fitted = text_fitted(text, width);
    fputs(fitted, out);
    return text_width(fitted);
}

void print_padded(FILE *out, const char *text, int width)
{
    fprintf(out, "%*s", width - print_fitted(out, text, width), "");
}

int page_width(FILE *out)
{
    const char *asked = g_getenv("COLUMNS");
    struct winsize size = {0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    return (int)CLAMP(asked ? g_ascii_strtoll(asked, NULL, 10) : MIN(size.ws_col, WIDEST_PAGE),
                      PAGE_WIDTH, G_MAXUINT16);
}

const char *styled(FILE *out, const char *style)
{
    const char *refusal = g_getenv("NO_COLOR");
    bool is_wanted = !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return is_wanted && isatty(fileno(out)) ? style : "";
}

void print_title(FILE *out, const char *title)
{
    fprintf(out, "\n%s%s%s\n", styled(out, STYLE_BOLD), title, styled(out, STYLE_PLAIN));
}

void print_wrapped(FILE *out, const char *text, int indent)
{
    int column = indent, width = page_width(out);
    for (const char *word = text; *word; word += strspn(word, " ")) {
        int length = 0;
        for (bool is_quoted = false; word[length] && (is_quoted || word[length] != ' '); length++)
            is_quoted ^= word[length] == '`';
        if (column > indent && column + 1 + length > width)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, " %.*s", length, word);
        word += length;
    }
    fputc('\n', out);
}
