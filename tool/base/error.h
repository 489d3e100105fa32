/* Errors are one line for a person to read: the cause, then the fix. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The code of an error in this domain is an errno value, or 0 when none applies. */
#define UNSPOOL_ERROR (unspool_error_quark())
GQuark unspool_error_quark(void);

void error_set(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets the error and is false, so that a function can end with `return FAIL(...)`. */
#define FAIL(error, code, ...) (error_set(error, code, __VA_ARGS__), false)
