/* What the fuzz targets share. docs/limits.md says how they are run. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Each target defines this. The bytes are followed by memory that ASan guards. */
void fuzz(const uint8_t *bytes, size_t size);

/* Optional: makes the seeds that no command's output provides, by calls to fuzz_add_seed(). */
void fuzz_make_seeds(void) __attribute__((weak));
void fuzz_add_seed(const void *bytes, size_t size);

/* The path of a file that holds the bytes, until the next call. */
const char *fuzz_file(const void *bytes, size_t size);

/* A stream that discards what is written to it. */
FILE *fuzz_nowhere(void);

/* Fails unless the text, if there is any, is one line that is safe to show on a terminal. */
void fuzz_check_printable(const char *text);
