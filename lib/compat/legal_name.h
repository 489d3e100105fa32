#pragma once

#include "probe/signature.h"

/* The libraries that we replace take any name, so one that tracers could not spell is mended. */
static inline const char *legal_name(char buffer[static 256], const char *name)
{
    size_t length = 0;
    if (!usp_is(USP_LETTER, *name))
        buffer[length++] = '_';
    for (; *name && length < 255; name++)
        buffer[length++] = usp_is(USP_NAME_CHARACTER, *name) ? *name : '_';
    buffer[length] = '\0';
    return buffer;
}
