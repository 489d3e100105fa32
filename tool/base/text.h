/* Names come from the observed program, so they are made harmless before anyone sees them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A copy that is valid UTF-8 on one line, with U+FFFD for anything that could steer a terminal. */
char *text_printable(const char *text, gssize length);

/* A percentage for "%.1f", rounded down so that 100.0 means all. */
double percent_down(uint64_t part, uint64_t whole);

/* Whether standard error is a terminal that is ours to draw on. */
bool can_redraw_line(void);

/* Prints "unspool: MESSAGE" as one printable line on standard error. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
