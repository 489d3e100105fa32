/* Reads DOF by the rules of Apple's kernel, and ends the program at the first that is broken. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The strings point into the image. */
struct dof_probe {
    const char *provider, *function, *name;
    unsigned count;
    const char *types; /* `count` strings, one after another */
    int32_t fire, enabled;
};

size_t dof_size(const void *image);

/* Calls `provider` for each provider, and then `probe` for each of its probes. */
void dof_read(const void *bytes, void (*provider)(const char *name),
              void (*probe)(const struct dof_probe *));
