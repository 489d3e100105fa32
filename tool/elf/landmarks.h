/* Names for the few functions of a stripped runtime that views must recognise (runtimes/terms.h).
 */
#pragma once

#include "elf/symbols.h"

/* An array of struct symbol. `functions` are the file's sorted ranges. */
GArray *landmarks_find(Elf *elf, const char *path, GArray *functions);
