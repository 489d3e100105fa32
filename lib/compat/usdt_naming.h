/* libusdt names a probe by module, function and name, and only DTrace has room for all three. */
#pragma once

#include <unspool/probe.h>

#include "compat/usdt.h"

usp_probe *usp_usdt_define(const usdt_provider_t *provider, const usdt_probedef_t *probedef,
                           const char *signature);
