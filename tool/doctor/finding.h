#pragma once

#include <glib.h>
#include <stdio.h>

/* One row of the doctor's table. */
void print_finding(FILE *out, const char *subject, const char *verdict, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
