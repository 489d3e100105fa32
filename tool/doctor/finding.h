#pragma once

#include <glib.h>
#include <stdio.h>

/* One row of the doctor's table. The explanation is wrapped, but never inside a `command`. */
void print_finding(FILE *out, const char *subject, const char *verdict, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
