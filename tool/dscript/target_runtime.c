/*
 * The `runtime` target. The header defines its providers through libunspool when the program or
 * library is loaded, so it asks nothing of the linker and is the same on every system.
 *
 * Each file that includes the header gets a constructor, and the first to run does the work. They
 * share its results through weak symbols, whose names carry a digest of the definitions, since two
 * headers may each hold a part of one provider. The provider is never freed: at exit other threads
 * may be firing, and a library that is loaded again finds the same one.
 */
#include "dscript/target.h"

static void write_prelude(GString *out, G_GNUC_UNUSED const dscript *script)
{
    g_string_append_printf(out, "#include <unspool/probe.h>\n\n%s", header_casts_prelude);
}

static const char *signature_type(const struct dtype *type)
{
    switch (type->value) {
    case DVALUE_INTEGER:
        return type->scalar;
    case DVALUE_STRING:
        return "char *";
    case DVALUE_POINTER:
        return "void *";
    default:
        return header_scalar(type);
    }
}

static void write_signature(GString *out, const struct dprobe *probe)
{
    for (unsigned i = 0; i < probe->parameters->len; i++) {
        const struct dparameter *parameter = dprobe_parameter(probe, i);
        const char *type = signature_type(&parameter->type);
        g_string_append_printf(out, "%s%s", i ? ", " : "", type);
        if (parameter->name)
            g_string_append_printf(out, "%s%s", g_str_has_suffix(type, "*") ? "" : " ",
                                   parameter->name);
    }
}

/* The body of the constructor, in terms of its variables `provider` and `probes`. */
static GString *definitions(const dscript *script, const struct dprovider *provider)
{
    GString *out = g_string_new(NULL);
    g_string_printf(out, "    if (*provider || !(*provider = usp_provider_new(\"%s\", %s)))\n",
                    provider->name, script->lazy ? "USP_LAZY" : "0");
    g_string_append(out, "        return;\n");
    for (unsigned i = 0; i < provider->probes->len; i++) {
        const struct dprobe *probe = provider->probes->pdata[i];
        g_string_append_printf(out, "    probes[%u] = usp_probe_new(*provider, \"%s\", \"", i,
                               probe->name);
        write_signature(out, probe);
        g_string_append(out, "\");\n");
    }
    return g_string_append(out, "    usp_provider_load(*provider);\n");
}

/* A function, so that the arguments are evaluated once whether or not the probe is on. */
static void write_probe(GString *out, const char *prefix, const struct dprobe *probe,
                        unsigned index)
{
    g_autofree char *handle = g_strdup_printf("%s_probes[%u]", prefix, index);
    g_autoptr(GString) parameters = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    g_autoptr(GString) casts = g_string_new(NULL);
    for (unsigned i = 0; i < probe->parameters->len; i++) {
        const struct dtype *type = &dprobe_parameter(probe, i)->type;
        const char *scalar = header_scalar(type), *comma = i ? ", " : "";
        bool pointer = type->value == DVALUE_POINTER || type->value == DVALUE_STRING;
        g_string_append_printf(parameters, "%s%s arg%u", comma, scalar, i);
        g_string_append_printf(values, ", %sarg%u", pointer ? "(void *)" : "", i);
        if (type->value == DVALUE_UNKNOWN)
            g_string_append_printf(casts, "%sUNSPOOL_DTRACE_WORD((arg%u))", comma, i);
        else
            g_string_append_printf(casts, "%s(%s)(arg%u)", comma, scalar, i);
    }
    g_string_append_printf(out,
                           "\n#define %s_ENABLED() \\\n    (%s && usp_probe_enabled(%s))\n"
                           "static __inline__ __attribute__((always_inline, unused)) void\n"
                           "%s_fire_%u(%s)\n{\n"
                           "    if (%s_ENABLED())\n"
                           "        usp_probe_fire(%s%s);\n}\n",
                           probe->macro, handle, handle, prefix, index,
                           parameters->len ? parameters->str : "void", probe->macro, handle,
                           values->str);
    header_define(out, probe);
    g_string_append_printf(out, " \\\n    do { %s_fire_%u(%s); } while (0)\n", prefix, index,
                           casts->str);
}

static void write_provider(GString *out, const dscript *script, const struct dprovider *provider)
{
    if (provider->probes->len == 0)
        return;
    g_autoptr(GString) body = definitions(script, provider);
    g_autofree char *digest = header_digest(body->str);
    g_autofree char *prefix = g_strdup_printf("unspool_%s_%.8s", provider->name, digest);
    g_autoptr(GString) text = g_string_new(
        "\nextern usp_provider *@_provider;\n"
        "extern usp_probe *@_probes[];\n"
        "__attribute__((weak, visibility(\"hidden\"))) usp_provider *@_provider = 0;\n");
    g_string_append_printf(
        text,
        "__attribute__((weak, visibility(\"hidden\"))) usp_probe *@_probes[%u] = {0};\n"
        "\n/* The priority puts it before the program's own constructors. */\n"
        "__attribute__((constructor(101))) static void @_define(void)\n{\n"
        "    usp_provider **provider = &@_provider;\n"
        "    usp_probe **probes = @_probes;\n"
        "%s}\n",
        provider->probes->len, body->str);
    g_string_replace(text, "@", prefix, 0);
    g_string_append(out, text->str);
    for (unsigned i = 0; i < provider->probes->len; i++)
        write_probe(out, prefix, provider->probes->pdata[i], i);
}

const struct dtarget runtime_target = {"runtime", header_check_scalars, write_prelude,
                                       write_provider};
