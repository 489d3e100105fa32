#include "dscript/target.h"

#include "probe/signature.h"

void header_arguments(GString *out, const struct dprobe *probe)
{
    g_string_append_c(out, '(');
    for (unsigned i = 0; i < probe->parameters->len; i++)
        g_string_append_printf(out, "%sarg%u", i ? ", " : "", i);
    g_string_append_c(out, ')');
}

void header_define(GString *out, const struct dprobe *probe)
{
    g_string_append_printf(out, "#define %s", probe->macro);
    header_arguments(out, probe);
}

bool header_check_scalars(const struct dprovider *provider, GError **error)
{
    for (unsigned i = 0; i < provider->probes->len; i++) {
        const struct dprobe *probe = provider->probes->pdata[i];
        for (unsigned j = 0; j < probe->parameters->len; j++) {
            const struct dparameter *parameter = dprobe_parameter(probe, j);
            if (j == USP_ARGUMENTS_PORTABLE)
                return FAIL_AT(error, parameter->place,
                               "expected at most %d arguments, as tracers read no more; "
                               "pass a pointer to the rest",
                               USP_ARGUMENTS_PORTABLE);
            if (parameter->type.value == DVALUE_AGGREGATE)
                return FAIL_AT(error, parameter->place,
                               "expected a number or a pointer; pass a pointer to the `%s`",
                               parameter->type.c_base);
        }
    }
    return true;
}

const char header_casts_prelude[] =
    "#if __INCLUDE_LEVEL__\n"
    "#pragma GCC system_header /* so that the casts below draw no warnings */\n"
    "#endif\n"
    "#ifdef __cplusplus\n"
    "#define UNSPOOL_DTRACE_BOOL bool\n"
    "#else\n"
    "#define UNSPOOL_DTRACE_BOOL _Bool\n"
    "#endif\n"
    "\n"
    "/* For a type that only the C code defines. If it is floating, a cast would round it. */\n"
    "#if !defined(UNSPOOL_DTRACE_WORD) && defined(__cplusplus)\n"
    "extern \"C++\" {\n"
    "template <class T> inline long long unspool_dtrace_word(T value) { return (long long)value; "
    "}\n"
    "inline long long unspool_dtrace_word(float value)\n"
    "{ unsigned bits; __builtin_memcpy(&bits, &value, sizeof bits); return bits; }\n"
    "inline long long unspool_dtrace_word(double value)\n"
    "{ long long bits; __builtin_memcpy(&bits, &value, sizeof bits); return bits; }\n"
    "}\n"
    "#define UNSPOOL_DTRACE_WORD(value) unspool_dtrace_word(value)\n"
    "#elif !defined(UNSPOOL_DTRACE_WORD)\n"
    "#define UNSPOOL_DTRACE_PUN(real, integer, value) \\\n"
    "    (long long)(union { real r; integer i; }){_Generic((value), real: (value), default: "
    "0)}.i\n"
    "#define UNSPOOL_DTRACE_WORD(value) (__extension__ _Generic((value), \\\n"
    "    float: UNSPOOL_DTRACE_PUN(float, unsigned, value), \\\n"
    "    double: UNSPOOL_DTRACE_PUN(double, long long, value), default: (long long)(value)))\n"
    "#endif\n";

const char *header_scalar(const struct dtype *type)
{
    switch (type->value) {
    case DVALUE_INTEGER:
        return g_str_equal(type->scalar, "_Bool") ? "UNSPOOL_DTRACE_BOOL" : type->scalar;
    case DVALUE_FLOATING:
        return g_str_equal(type->scalar, "float") ? "float" : "double";
    case DVALUE_POINTER:
    case DVALUE_STRING:
        return "__UINTPTR_TYPE__";
    default:
        return "long long";
    }
}

char *header_digest(const char *text)
{
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    digest[16] = '\0';
    return digest;
}
