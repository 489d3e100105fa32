#include "views/columns.h"

#include <glib.h>

#define ELLIPSIS "..."

static int width_of(const char *character)
{
    gunichar value = g_utf8_get_char(character);
    return g_unichar_iszerowidth(value) ? 0 : 1 + g_unichar_iswide(value);
}

int print_fitted(FILE *out, const char *text, int width)
{
    int whole = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        whole += width_of(at);
    if (whole <= width) {
        fputs(text, out);
        return whole;
    }
    int room = width - (int)strlen(ELLIPSIS), used = 0;
    const char *head = text, *tail = text + strlen(text);
    for (; used + width_of(head) <= room / 2; head = g_utf8_next_char(head))
        used += width_of(head);
    for (; used + width_of(g_utf8_prev_char(tail)) <= room; tail = g_utf8_prev_char(tail))
        used += width_of(g_utf8_prev_char(tail));
    fprintf(out, "%.*s" ELLIPSIS "%s", (int)(head - text), text, tail);
    return used + (int)strlen(ELLIPSIS);
}

void print_padded(FILE *out, const char *text, int width)
{
    fprintf(out, "%*s", width - print_fitted(out, text, width), "");
}
