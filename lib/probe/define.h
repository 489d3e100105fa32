/* What lib/compat needs of define.c, beyond the public API. */
#pragma once

#include <unspool/probe.h>

/* usp_probe_new() for a name that the caller has checked against its back end's rules. */
usp_probe *usp_probe_define(usp_provider *provider, const char *name, const char *signature);
