/*
 * Builds DOF images. It knows nothing of the system that it runs on, and allocates nothing.
 *
 * An image is made in two passes over the same probes, in the same order: one to plan it and one to
 * write it. Consecutive probes with the same `provider` pointer make one provider.
 */
#pragma once

#include <stddef.h>

#include "probe/dof_format.h"

enum {
    USP_DOF_ARGUMENTS_MAX = 32
};

struct usp_dof_probe {
    const char *provider;
    char function[USP_DOF_FUNCTION_NAME_MAX + 1];
    char name[USP_DOF_PROBE_NAME_MAX + 1];
    unsigned count;
    const char *types[USP_DOF_ARGUMENTS_MAX];
    /* The addresses that the kernel is to be told. They must lie within 2 GB of the image. */
    const void *fire, *enabled;
};

/* Empty when zeroed. */
struct usp_dof_plan {
    uint32_t providers, probes, string_bytes;
    const char *last_provider;
};

void usp_dof_plan_add(struct usp_dof_plan *plan, const struct usp_dof_probe *probe);
size_t usp_dof_plan_size(const struct usp_dof_plan *plan);

struct usp_dof_writer {
    char *image;
    struct usp_dof_plan done;
    uint32_t providers_offset, probes_offset;
};

/* The image needs usp_dof_plan_size() bytes, aligned to 8. The last probe makes it whole. */
void usp_dof_start(struct usp_dof_writer *writer, void *image, const struct usp_dof_plan *plan);
void usp_dof_add(struct usp_dof_writer *writer, const struct usp_dof_probe *probe);
