#include "doctor/finding.h"

#include "base/text.h"
#include "views/columns.h"

void print_finding(FILE *out, const char *subject, const char *verdict, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *text = text_printable(raw, -1);
    print_wrapped(out, text, fprintf(out, "  %-11s%-7s", subject, verdict));
}
