/* From a .d file on disk to its tokens, through the C preprocessor where it is needed. */
#pragma once

#include "dscript/lexer.h"

struct preprocessing {
    bool requested;   /* -C */
    char **arguments; /* -I, -D and -U, in the order given */
};

lexed *source_read(const char *path, const struct preprocessing *preprocessing, GError **error);
