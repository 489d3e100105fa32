#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd
};

static bool steers_terminal(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_printable(const char *text, gssize length)
{
    size_t size = length < 0 ? strlen(text) : (size_t)length, plain = 0;
    while (plain < size && g_ascii_isprint(text[plain]))
        plain++;
    if (plain == size) /* as nearly all names are */
        return g_strndup(text, size);
    g_autofree char *valid = g_utf8_make_valid(text, length);
    GString *printable = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(printable,
                                steers_terminal(character) ? REPLACEMENT_CHARACTER : character);
    }
    return g_string_free(printable, FALSE);
}

double percent_down(uint64_t part, uint64_t whole)
{
    uint64_t tenths = whole ? (uint64_t)((unsigned __int128)part * 1000 / whole) : 0;
    return (double)tenths / 10;
}

bool can_redraw_line(void)
{
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_printable(message, -1);
    fprintf(stderr, "unspool: %s\n", line);
}
