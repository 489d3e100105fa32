/* Names come from the observed program, so they are made harmless before anyone sees them. */
#pragma once

#include <glib.h>

/* A copy that is valid UTF-8 on one line, with U+FFFD for anything that could steer a terminal. */
char *text_printable(const char *text, gssize length);

/* Prints "unspool: MESSAGE" as one printable line on standard error. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
