/* From a .d file to the providers that it defines. */
#pragma once

#include "dscript/source.h"

/* Adds a file's providers to the script. A file with none is an error if `need_provider`. */
bool dscript_read(dscript *script, const char *path, const struct preprocessing *preprocessing,
                  bool need_provider, GError **error);
