#include "dscript/dscript.h"

#include <errno.h>

#include "base/error.h"

static void probe_free(void *data)
{
    struct dprobe *probe = data;
    g_array_unref(probe->parameters);
    g_free(probe);
}

static void provider_free(void *data)
{
    struct dprovider *provider = data;
    g_ptr_array_unref(provider->probes);
    g_free(provider);
}

dscript *dscript_new(void)
{
    dscript *script = g_new0(dscript, 1);
    script->providers = g_ptr_array_new_with_free_func(provider_free);
    script->macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return script;
}

void dscript_free(dscript *script)
{
    g_ptr_array_unref(script->providers);
    g_hash_table_unref(script->macros);
    g_free(script);
}

struct dprovider *dscript_find_provider(const dscript *script, const char *name)
{
    for (unsigned i = 0; i < script->providers->len; i++) {
        struct dprovider *provider = script->providers->pdata[i];
        if (g_str_equal(provider->name, name))
            return provider;
    }
    return NULL;
}

struct dprovider *dscript_open_provider(dscript *script, const char *name, struct place place)
{
    struct dprovider *provider = dscript_find_provider(script, name);
    if (provider)
        return provider;

    g_autofree char *macro = g_ascii_strup(name, -1);
    provider = g_new(struct dprovider, 1);
    *provider = (struct dprovider){.name = name,
                                   .macro = g_intern_string(macro),
                                   .probes = g_ptr_array_new_with_free_func(probe_free),
                                   .place = place};
    for (int part = 0; part < DPROVIDER_PARTS; part++)
        provider->stability[part] = (struct dstability){1, 1, 0}; /* Private/Private/Unknown */
    g_ptr_array_add(script->providers, provider);
    return provider;
}

static bool claim_macro(dscript *script, struct dprobe *probe, const char *suffix, GError **error)
{
    g_autofree char *macro = g_strconcat(probe->macro, suffix, NULL);
    const struct dprobe *owner = g_hash_table_lookup(script->macros, macro);
    if (owner)
        return FAIL_AT(error, probe->place,
                       "expected a new name, but probe `%s` at %s:%u already defines %s",
                       owner->name, owner->place.file, owner->place.line, macro);
    g_hash_table_insert(script->macros, g_steal_pointer(&macro), probe);
    return true;
}

bool dscript_add_probe(dscript *script, struct dprovider *provider, const char *name,
                       GArray *parameters, struct place place, GError **error)
{
    g_autoptr(GString) macro = g_string_new(name);
    g_string_replace(macro, "__", "_", 0);
    g_string_prepend(g_string_prepend_c(g_string_ascii_up(macro), '_'), provider->macro);

    struct dprobe *probe = g_new(struct dprobe, 1);
    *probe = (struct dprobe){name, g_intern_string(macro->str), g_array_ref(parameters), place};
    g_ptr_array_add(provider->probes, probe);
    return claim_macro(script, probe, "", error) && claim_macro(script, probe, "_ENABLED", error);
}

void place_error(GError **error, struct place place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    error_set(error, EINVAL, "%s:%u:%u: %s", place.file, place.line, place.column, message);
}
