#include "compat/usdt_naming.h"

#include <errno.h>
#include <stdio.h>

#include "compat/legal_name.h"

/* Probes that differ only in their function become one, unless their types differ too. */
usp_probe *usp_usdt_define(const usdt_provider_t *provider, const usdt_probedef_t *probedef,
                           const char *signature)
{
    char name[256], joined[256];
    usp_probe *probe = usp_probe_new(provider->file, legal_name(name, probedef->name), signature);
    if (probe || errno != EEXIST)
        return probe;
    snprintf(joined, sizeof joined, "%s__%s", probedef->function, probedef->name);
    return usp_probe_new(provider->file, legal_name(name, joined), signature);
}
