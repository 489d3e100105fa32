#include "base/error.h"

GQuark unspool_error_quark(void)
{
    return g_quark_from_static_string("unspool");
}

void error_set(GError **error, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(UNSPOOL_ERROR, code, format, args));
    va_end(args);
}
