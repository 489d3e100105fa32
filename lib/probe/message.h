/* Explains failures, in words that usp_probe_error() hands to the program. */
#pragma once

/* Sets this thread's usp_probe_error() and errno to `code`, and returns -code. */
__attribute__((format(printf, 2, 3))) int usp_probe_fail(int code, const char *format, ...);
