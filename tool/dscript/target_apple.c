/*
 * The `darwin` target. A probe is a call to an undefined function whose name spells out the probe
 * and its types. Apple's linker turns each call into a nop, rebuilds the provider's definition from
 * those names and two more that are only referenced, and writes it out as DOF.
 */
#include <string.h>

#include "dscript/target.h"
#include "probe/dof_format.h"

static bool check(const struct dprovider *provider, GError **error)
{
    size_t length = strlen(provider->name);
    if (length > USP_DOF_PROVIDER_NAME_MAX)
        return FAIL_AT(error, provider->place, "expected a name of at most %d bytes for macOS",
                       USP_DOF_PROVIDER_NAME_MAX);
    if (g_ascii_isdigit(provider->name[length - 1]))
        return FAIL_AT(error, provider->place,
                       "expected a name that does not end with a digit: DTrace appends the pid");
    for (unsigned i = 0; i < provider->probes->len; i++) {
        const struct dprobe *probe = provider->probes->pdata[i];
        /* Like the name that DTrace shows, the macro has one character for each `__`. */
        if (strlen(probe->macro) - length - 1 > USP_DOF_PROBE_NAME_MAX)
            return FAIL_AT(error, probe->place, "expected a name of at most %d bytes for macOS",
                           USP_DOF_PROBE_NAME_MAX);
    }
    return true;
}

/* The distinct base types for which `choose` gives a name, in order of first use. */
static void collect(GPtrArray *names, const struct dprovider *provider,
                    const char *(*choose)(const struct dtype *))
{
    for (unsigned i = 0; i < provider->probes->len; i++) {
        const struct dprobe *probe = provider->probes->pdata[i];
        for (unsigned j = 0; j < probe->parameters->len; j++) {
            const char *name = choose(&dprobe_parameter(probe, j)->type);
            if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, (char *)name);
        }
    }
}

static const char *own_typedef(const struct dtype *type)
{
    return type->own_typedef ? type->d_base : NULL;
}

static const char *tag(const struct dtype *type)
{
    bool tagged =
        g_str_has_prefix(type->c_base, "struct ") || g_str_has_prefix(type->c_base, "union ");
    return tagged ? type->c_base : NULL;
}

static const char *standard_header(const struct dtype *type)
{
    if (g_str_equal(type->c_base, "bool") || g_str_equal(type->c_base, "_Bool"))
        return "stdbool.h";
    if (g_str_equal(type->c_base, "ptrdiff_t"))
        return "stddef.h";
    return g_regex_match_simple("^u?int(\\d+|ptr)_t$", type->c_base, 0, 0) ? "stdint.h" : NULL;
}

static void write_for_each(GString *out, const dscript *script, const char *before,
                           const char *(*choose)(const struct dtype *), const char *after)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (unsigned i = 0; i < script->providers->len; i++)
        collect(names, script->providers->pdata[i], choose);
    for (unsigned i = 0; i < names->len; i++)
        g_string_append_printf(out, "%s%s%s\n", before, (char *)names->pdata[i], after);
}

static void write_prelude(GString *out, const dscript *script)
{
    g_string_append(out, "#include <unistd.h>\n");
    write_for_each(out, script, "#include <", standard_header, ">");
    write_for_each(out, script, "", tag, ";");
}

static char *spell(const char *base, const struct dtype *type)
{
    return g_strconcat(base, *type->declarator ? " " : "", type->declarator, NULL);
}

static void append_encoded(GString *out, const char *text)
{
    g_string_append_c(out, '$');
    for (; *text; text++)
        g_string_append_printf(out, "%02x", *text);
}

static void write_references(GString *out, const struct dprovider *provider)
{
    g_string_append_printf(out, "\n#define %s_STABILITY \"___dtrace_stability$%s$v1",
                           provider->macro, provider->name);
    for (int part = 0; part < DPROVIDER_PARTS; part++) {
        struct dstability stability = provider->stability[part];
        g_string_append_printf(out, "%c%x_%x_%x", part ? '_' : '$', stability.name, stability.data,
                               stability.dependency);
    }
    g_string_append_printf(out, "\"\n#define %s_TYPEDEFS \"___dtrace_typedefs$%s$v2",
                           provider->macro, provider->name);
    g_autoptr(GPtrArray) typedefs = g_ptr_array_new();
    collect(typedefs, provider, own_typedef);
    for (unsigned i = 0; i < typedefs->len; i++)
        append_encoded(out, typedefs->pdata[i]);
    g_string_append(out, "\"\n");
}

static GString *probe_symbol(const struct dprovider *provider, const struct dprobe *probe)
{
    GString *symbol = g_string_new(NULL);
    g_string_printf(symbol, "__dtrace_probe$%s$%s$v1", provider->name, probe->name);
    for (unsigned i = 0; i < probe->parameters->len; i++) {
        const struct dtype *type = &dprobe_parameter(probe, i)->type;
        g_autofree char *name = spell(type->d_base, type);
        append_encoded(symbol, name);
    }
    return symbol;
}

static void write_prototype(GString *out, const char *symbol, const struct dprobe *probe)
{
    g_string_append_printf(out, "\nextern void %s(", symbol);
    for (unsigned i = 0; i < probe->parameters->len; i++) {
        const struct dtype *type = &dprobe_parameter(probe, i)->type;
        bool add_const = g_str_equal(type->declarator, "*") && !strchr(type->c_base, '*');
        g_autofree char *spelling = spell(type->c_base, type);
        g_autoptr(GString) name = g_string_new(spelling);
        g_string_replace(name, "[0]", "[]", 1);
        g_string_replace(name, "_Bool", g_str_equal(type->c_base, "_Bool") ? "bool" : "_Bool", 1);
        g_string_append_printf(out, "%s%s%s", i ? ", " : "", add_const ? "const " : "", name->str);
    }
    g_string_append(out, probe->parameters->len ? ");\n" : "void);\n");
}

/* Each asm statement also keeps the call before it from becoming a jump, which has no way back. */
static void write_probe(GString *out, const struct dprovider *provider, const struct dprobe *probe)
{
    g_autoptr(GString) symbol = probe_symbol(provider, probe);
    g_autofree char *enabled =
        g_strdup_printf("__dtrace_isenabled$%s$%s$v1", provider->name, probe->name);
    write_prototype(out, symbol->str, probe);
    g_string_append_printf(out, "extern int %s(void);\n", enabled);

    header_define(out, probe);
    g_string_append_printf(out,
                           " \\\n    do { \\\n"
                           "        __asm__ volatile(\".reference \" %s_TYPEDEFS); \\\n"
                           "        %s",
                           provider->macro, symbol->str);
    header_arguments(out, probe);
    g_string_append_printf(out,
                           "; \\\n"
                           "        __asm__ volatile(\".reference \" %s_STABILITY); \\\n"
                           "    } while (0)\n"
                           "#define %s_ENABLED() \\\n"
                           "    __extension__({ int _r = %s(); __asm__ volatile(\"\"); _r; })\n",
                           provider->macro, probe->macro, enabled);
}

static void write_provider(GString *out, G_GNUC_UNUSED const dscript *script,
                           const struct dprovider *provider)
{
    write_references(out, provider);
    for (unsigned i = 0; i < provider->probes->len; i++)
        write_probe(out, provider, provider->probes->pdata[i]);
}

const struct dtarget apple_target = {"darwin", check, write_prelude, write_provider};
