/* For the programs that put the probe library under strain and check it from the inside. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "probe/registry.h"

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* Does what `unspool probes --publish` does to a probe that is waiting. */
static inline void ring(const usp_probe *probe)
{
    USP_STORE(USP_LOAD(probe->gate)->request, 1);
}

/* Does what the kernel does to a published probe's semaphore. */
static inline void set_semaphore(const usp_probe *probe, uint16_t count)
{
    USP_STORE(USP_LOAD(probe->gate)->semaphore, count);
}

static inline bool is_published(const usp_probe *probe)
{
    return USP_LOAD(probe->site) != NULL;
}
