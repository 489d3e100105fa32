/* The flight recorder: a pool that overwrites its oldest chunks, and is read only on request. */
#pragma once

#include "trace/pool.h"

/* The size of a pool from which a dump gets about `kept` bytes of events. */
size_t usp_flight_pool_size(size_t kept);

/* Safe in a signal handler, but one at a time. */
int usp_flight_dump(struct pool *pool, const char *path);
