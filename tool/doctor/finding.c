#include "doctor/finding.h"

#include <stdbool.h>
#include <string.h>

#include "base/text.h"
#include "views/columns.h"

static size_t word_length(const char *text)
{
    size_t length = 0;
    for (bool is_quoted = false; text[length] && (is_quoted || text[length] != ' '); length++)
        is_quoted ^= text[length] == '`';
    return length;
}

void print_finding(FILE *out, const char *subject, const char *verdict, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *text = text_printable(raw, -1);

    int indent = fprintf(out, "  %-11s%-7s", subject, verdict), column = indent;
    for (const char *word = text; *word; word += strspn(word, " ")) {
        int length = (int)word_length(word);
        if (column > indent && column + 1 + length > PAGE_WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, " %.*s", length, word);
        word += length;
    }
    fputc('\n', out);
}
