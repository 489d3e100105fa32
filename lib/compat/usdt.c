/*
 * libusdt lets probes be removed and redefined while their provider is disabled. So the definitions
 * are kept here, and a provider of ours, in `file`, exists only from enabling to disabling.
 */
#include "compat/usdt.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compat/legal_name.h"
#include "compat/usdt_naming.h"

struct definition {
    usdt_probedef_t public;
    usdt_probe_t probe;
};

static const char *const messages[] = {
    [USDT_ERROR_MALLOC] = "out of memory",
    [USDT_ERROR_VALLOC] = "out of memory",
    [USDT_ERROR_NOPROBES] = "the provider has no probes",
    [USDT_ERROR_LOADDOF] = "cannot enable the provider: %s",
    [USDT_ERROR_ALREADYENABLED] = "the provider is already enabled",
    [USDT_ERROR_UNLOADDOF] = "cannot disable the provider: %s",
    [USDT_ERROR_DUP_PROBE] = "the probe %s:%s:%s:%s already exists",
    [USDT_ERROR_REMOVE_PROBE] = "there is no probe %s:%s:%s:%s to remove",
};

/* The message has its room from the start, so that running out of memory can be reported. */
struct provider {
    usdt_provider_t public;
    char message[512];
};

void usdt_error(usdt_provider_t *provider, usdt_error_t error, ...)
{
    if (error >= sizeof messages / sizeof *messages)
        return;
    struct provider *whole = (struct provider *)provider;
    va_list args;
    va_start(args, error);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    vsnprintf(whole->message, sizeof whole->message, messages[error], args);
#pragma GCC diagnostic pop
    va_end(args);
}

char *usdt_errstr(usdt_provider_t *provider)
{
    return provider->error;
}

static char *copy(const char *text)
{
    return strdup(text ? text : "");
}

usdt_provider_t *usdt_create_provider(const char *name, const char *module)
{
    struct provider *whole = calloc(1, sizeof *whole);
    if (!whole)
        return NULL;
    usdt_provider_t *provider = &whole->public;
    *provider = (usdt_provider_t){copy(name), copy(module), .error = whole->message};
    if (provider->name && provider->module)
        return provider;
    usdt_provider_free(provider);
    return NULL;
}

void usdt_provider_free(usdt_provider_t *provider)
{
    usdt_provider_disable(provider);
    for (usdt_probedef_t *probedef = provider->probedefs, *next; probedef; probedef = next) {
        next = probedef->next;
        usdt_probe_release(probedef);
    }
    free((char *)provider->name);
    free((char *)provider->module);
    free(provider);
}

static void free_definition(usdt_probedef_t *probedef)
{
    for (size_t i = 0; i < probedef->argc; i++)
        free(probedef->types[i]);
    free((char *)probedef->name);
    free((char *)probedef->function);
    free(probedef);
}

usdt_probedef_t *usdt_create_probe(const char *func, const char *name, size_t argc,
                                   const char **types)
{
    struct definition *whole = calloc(1, sizeof *whole);
    if (!whole)
        return NULL;
    usdt_probedef_t *probedef = &whole->public;
    /* One reference is the caller's, and one is kept for the provider that it will join. */
    *probedef = (usdt_probedef_t){copy(name), copy(func), argc < USDT_ARG_MAX ? argc : USDT_ARG_MAX,
                                  .refcnt = 2};
    bool copied = probedef->name && probedef->function;
    for (size_t i = 0; copied && i < probedef->argc; i++)
        copied = (probedef->types[i] = copy(types[i]));
    if (copied)
        return probedef;
    free_definition(probedef);
    return NULL;
}

void usdt_probe_release(usdt_probedef_t *probedef)
{
    if (--probedef->refcnt == 0)
        free_definition(probedef);
}

/* The link to the probe with the same function and name, or else the list's last. */
static usdt_probedef_t **find(usdt_provider_t *provider, const usdt_probedef_t *probedef)
{
    usdt_probedef_t **link = &provider->probedefs;
    while (*link && (strcmp((*link)->name, probedef->name) != 0 ||
                     strcmp((*link)->function, probedef->function) != 0))
        link = &(*link)->next;
    return link;
}

static int fail_about(usdt_provider_t *provider, usdt_error_t error,
                      const usdt_probedef_t *probedef)
{
    usdt_error(provider, error, provider->name, provider->module, probedef->function,
               probedef->name);
    return -1;
}

int usdt_provider_add_probe(usdt_provider_t *provider, usdt_probedef_t *probedef)
{
    usdt_probedef_t **link = find(provider, probedef);
    if (*link)
        return fail_about(provider, USDT_ERROR_DUP_PROBE, probedef);
    probedef->next = NULL;
    *link = probedef;
    return 0;
}

int usdt_provider_remove_probe(usdt_provider_t *provider, usdt_probedef_t *probedef)
{
    usdt_probedef_t **link = find(provider, probedef);
    if (!*link)
        return fail_about(provider, USDT_ERROR_REMOVE_PROBE, probedef);
    (*link)->probe = NULL;
    *link = (*link)->next;
    return 0;
}

/* libusdt passes a whole word whatever the type says, and bindings send 64 bits as "int". */
static const char *word_type(const char *type)
{
    const char *star = strchr(type, '*');
    if (star)
        return strstr(type, "char") && !strchr(star + 1, '*') ? "char *" : "void *";
    if (strcmp(type, "string") == 0)
        return "char *";
    return type[0] == 'u' || strcmp(type, "size_t") == 0 ? "uint64_t" : "int64_t";
}

static int always(void)
{
    return 1;
}

static bool define(usdt_provider_t *provider, usdt_probedef_t *probedef)
{
    char signature[USDT_ARG_MAX * sizeof "uint64_t, "] = "", *end = signature;
    for (size_t i = 0; i < probedef->argc; i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), word_type(probedef->types[i]));

    usdt_probe_t *probe = &((struct definition *)probedef)->probe;
    *probe = (usdt_probe_t){always, usp_usdt_define(provider, probedef, signature)};
    probedef->probe = probe;
    return probe->probe_addr;
}

int usdt_provider_enable(usdt_provider_t *provider)
{
    if (provider->enabled || !provider->probedefs) {
        usdt_error(provider, provider->enabled ? USDT_ERROR_ALREADYENABLED : USDT_ERROR_NOPROBES);
        return provider->enabled ? 0 : -1;
    }
    char name[256];
    bool defined = (provider->file = usp_provider_new(legal_name(name, provider->name), USP_WIDE));
    for (usdt_probedef_t *each = provider->probedefs; defined && each; each = each->next)
        defined = define(provider, each);
    provider->enabled = defined && usp_provider_load(provider->file) == 0;
    if (provider->enabled)
        return 0;
    usdt_error(provider, USDT_ERROR_LOADDOF, usp_probe_error());
    usdt_provider_disable(provider);
    return -1;
}

int usdt_provider_disable(usdt_provider_t *provider)
{
    for (usdt_probedef_t *each = provider->probedefs; each; each = each->next)
        each->probe = NULL;
    usp_provider_free(provider->file);
    provider->file = NULL;
    provider->enabled = 0;
    return 0;
}

int usdt_is_enabled(usdt_probe_t *probe)
{
    return probe && usp_probe_enabled(probe->probe_addr);
}

void usdt_fire_probe(usdt_probe_t *probe, size_t argc, void **argv)
{
    if (!usdt_is_enabled(probe))
        return;
    usp_value values[USDT_ARG_MAX] = {0};
    for (size_t i = 0; i < argc && i < USDT_ARG_MAX; i++)
        values[i].pointer = argv[i];
    usp_probe_fire_values(probe->probe_addr, values);
}
