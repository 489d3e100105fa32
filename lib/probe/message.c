#include "probe/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include <unspool/probe.h>

static _Thread_local char message[256];

int usp_probe_fail(int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* It quotes the caller's text, which must not make it two lines or invalid UTF-8. */
    for (char *c = message; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    errno = code;
    return -code;
}

const char *usp_probe_error(void)
{
    return message;
}
