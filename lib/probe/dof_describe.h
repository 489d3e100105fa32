/* What DTrace is told about a probe. */
#pragma once

#include "probe/dof.h"
#include "probe/registry.h"

/* A name may be "module:function:name", which usp_probe_new() refuses but libusdt's layer uses. */
void usp_dof_describe(const struct usp_probe *probe, uint32_t site, struct usp_dof_probe *result);
void usp_dof_module(const struct usp_probe *probe, char module[USP_DOF_MODULE_NAME_MAX + 1]);

/* The probe unspool:::anchor, which never fires. */
void usp_dof_describe_anchor(struct usp_dof_probe *result);

#define USP_DOF_OWN_MODULE "libunspool"

/* False for the anchor's, and for the kernel's own, whose probes it would drop without a word. */
bool usp_dof_provider_is_allowed(const char *name);
