/* libstapsdt's functions as a layer over ours.
 *
 * Some bindings never call probeIsEnabled(). They look for the trap that a tracer has written over
 * the one-byte nop at `_fire`, so these providers get such sites, and `_fire` points to them.
 */
#include "compat/libstapsdt.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "compat/legal_name.h"
#include "probe/registry.h"

struct probe {
    SDTProbeList_t public;
    usp_probe *ours;
    char signature[USP_ARGUMENTS_PORTABLE * sizeof "unsigned short,"];
};

struct provider {
    SDTProvider_t public;
    usp_provider *ours; /* from the first load on */
    struct provider *next_loaded;
};

/* Providers of one name share one of ours, which stays loaded while any of them is. */
static struct provider *loaded;
static pthread_mutex_t loaded_lock = PTHREAD_MUTEX_INITIALIZER;

static int fail(SDTProvider_t *provider, SDTError_t code, const char *message)
{
    free(provider->error);
    provider->error = strdup(message);
    provider->errno = code;
    return -1;
}

static const char *c_type_of(ArgType_t type)
{
    static const char *const names[] = {
        [8 + int8] = "int8_t",     [8 + int16] = "int16_t", [8 + int32] = "int32_t",
        [8 + int64] = "int64_t",   [8 + uint8] = "uint8_t", [8 + uint16] = "uint16_t",
        [8 + uint32] = "uint32_t",
    };
    return type >= int64 && type <= uint32 && names[8 + type] ? names[8 + type] : "uint64_t";
}

SDTProvider_t *providerInit(const char *name)
{
    struct provider *provider = calloc(1, sizeof *provider);
    char *copy = name ? strdup(name) : NULL;
    if (!provider || !copy) {
        free(provider);
        free(copy);
        return NULL;
    }
    provider->public =
        (SDTProvider_t){.name = copy, .errno = noError, ._memfd = -1, ._use_memfd = memfd_enabled};
    return &provider->public;
}

void providerDestroy(SDTProvider_t *provider)
{
    if (!provider)
        return;
    providerUnload(provider);
    usp_provider_free(((struct provider *)provider)->ours);
    for (SDTProbeList_t *node = provider->probes, *next; node; node = next) {
        next = node->next;
        free(node->probe.name);
        free(node);
    }
    free(provider->name);
    free(provider->error);
    free(provider);
}

int providerUseMemfd(SDTProvider_t *provider, MemFDOption_t use_memfd)
{
    if (!provider || ((struct provider *)provider)->ours)
        return 0;
    provider->_use_memfd = use_memfd;
    return 1;
}

SDTProbe_t *providerAddProbe(SDTProvider_t *provider, const char *name, int argCount, ...)
{
    if (!name || argCount < 0 || argCount > USP_ARGUMENTS_PORTABLE) {
        fail(provider, elfCreationError, "a probe needs a name, and at most 12 arguments");
        return NULL;
    }
    struct probe *probe = calloc(1, sizeof *probe);
    char *copy = strdup(name);
    if (!probe || !copy) {
        free(probe);
        free(copy);
        fail(provider, elfCreationError, "out of memory");
        return NULL;
    }
    probe->public = (SDTProbeList_t){{.name = copy, .provider = provider, .argCount = argCount},
                                     provider->probes};
    char *end = probe->signature;
    va_list types;
    va_start(types, argCount);
    for (int i = 0; i < argCount; i++) {
        ArgType_t type = va_arg(types, int);
        if (i < MAX_ARGUMENTS)
            probe->public.probe.argFmt[i] = type;
        end = stpcpy(stpcpy(end, i ? "," : ""), c_type_of(type));
    }
    va_end(types);
    provider->probes = &probe->public;
    return &probe->public.probe;
}

static bool define(struct provider *provider)
{
    char name[256];
    unsigned flags = USP_SHORT_SITES | (provider->public._use_memfd ? 0 : USP_FILE);
    if (!provider->ours)
        provider->ours = usp_provider_new(legal_name(name, provider->public.name), flags);
    if (!provider->ours)
        return false;
    for (SDTProbeList_t *node = provider->public.probes; node; node = node->next) {
        struct probe *probe = (struct probe *)node;
        if (!probe->ours)
            probe->ours =
                usp_probe_new(provider->ours, legal_name(name, node->probe.name), probe->signature);
        if (!probe->ours)
            return false;
    }
    return true;
}

int providerLoad(SDTProvider_t *provider)
{
    struct provider *whole = (struct provider *)provider;
    if (!define(whole))
        return fail(provider, elfCreationError, usp_probe_error());
    pthread_mutex_lock(&loaded_lock);
    if (!provider->_handle) {
        provider->_handle = whole->ours;
        whole->next_loaded = loaded;
        loaded = whole;
    }
    pthread_mutex_unlock(&loaded_lock);
    if (usp_provider_load(whole->ours) != 0) {
        providerUnload(provider);
        return fail(provider, tmpCreationError, usp_probe_error());
    }
    for (SDTProbeList_t *node = provider->probes; node; node = node->next)
        USP_STORE(node->probe._fire, USP_LOAD(((struct probe *)node)->ours->site));
    return 0;
}

int providerUnload(SDTProvider_t *provider)
{
    if (!provider->_handle)
        return 0;
    for (SDTProbeList_t *node = provider->probes; node; node = node->next)
        USP_STORE(node->probe._fire, NULL);

    bool shared = false;
    pthread_mutex_lock(&loaded_lock);
    for (struct provider **link = &loaded; *link;) {
        if (&(*link)->public == provider) {
            *link = (*link)->next_loaded;
        } else {
            shared |= (*link)->ours == provider->_handle;
            link = &(*link)->next_loaded;
        }
    }
    if (!shared)
        usp_provider_unload(provider->_handle);
    provider->_handle = NULL;
    pthread_mutex_unlock(&loaded_lock);
    return 0;
}

int probeIsEnabled(SDTProbe_t *probe)
{
    return USP_LOAD(probe->_fire) && usp_probe_enabled(((struct probe *)probe)->ours);
}

void probeFire(SDTProbe_t *probe, ...)
{
    if (!probeIsEnabled(probe))
        return;
    usp_value values[USP_ARGUMENTS_PORTABLE];
    va_list args;
    va_start(args, probe);
    for (int i = 0; i < probe->argCount; i++)
        values[i].integer = va_arg(args, int64_t);
    va_end(args);
    usp_probe_fire_values(((struct probe *)probe)->ours, values);
}
