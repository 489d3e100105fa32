/* Reads libunspool's registries, as lib/probe/registry.h describes them, in another process. */
#pragma once

#include "probe/registry.h"
#include "probes/listing.h"
#include "probes/target.h"

/* Their addresses, as uint64_t. Those of a version that is not understood are only counted. */
GArray *registries_find(const struct target *target, unsigned *foreign);

/* Reads the fields that are not private. */
bool registry_read(const struct target *target, uint64_t address, struct usp_registry *registry);

/* Adds a registry's probes. For each of them, `semaphore` is the address of its gate. */
bool registry_list(const struct target *target, uint64_t address, GPtrArray *listing,
                   GError **error);
