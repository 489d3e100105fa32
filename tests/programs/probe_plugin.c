/* A library that uses probes while the dynamic loader holds its lock. */
#include <unspool/probe.h>

static usp_provider *provider;

__attribute__((constructor)) static void start(void)
{
    provider = usp_provider_new("plugin", 0);
    usp_probe_new(provider, "started", "");
    usp_provider_load(provider);
}

__attribute__((destructor)) static void stop(void)
{
    usp_provider_free(provider);
}
