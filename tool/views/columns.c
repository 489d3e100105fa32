#include "views/columns.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ELLIPSIS "..."

static int width_of(const char *character)
{
    gunichar value = g_utf8_get_char(character);
    return g_unichar_iszerowidth(value) ? 0 : 1 + g_unichar_iswide(value);
}

static int text_width(const char *text)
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
    for (; used + width_of(head) <= room / 2; head = g_utf8_next_char(head))
        used += width_of(head);
    for (; used + width_of(g_utf8_prev_char(tail)) <= room; tail = g_utf8_prev_char(tail))
        used += width_of(g_utf8_prev_char(tail));
    return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(head - text), text, tail);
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
