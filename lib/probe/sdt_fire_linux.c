/* The part of the Linux back end that runs without the lock. */
#include "probe/backend.h"
#include "sys/compiler.h"

bool usp_backend_is_traced(USP_UNUSED void *site, const union usp_gate *gate)
{
    return USP_LOAD(gate->semaphore) != 0;
}

/*
 * Returns are costly after a trip through the kernel, so the usual case is a tail call. Values past
 * `count` are passed too, but no note refers to them.
 */
void usp_backend_fire(void *site, const uint64_t *v, unsigned count)
{
    typedef uint64_t u;
    if (count <= 6)
        ((void (*)(u, u, u, u, u, u))site)(v[0], v[1], v[2], v[3], v[4], v[5]);
    else
        ((void (*)(u, u, u, u, u, u, u, u, u, u, u, u))site)(v[0], v[1], v[2], v[3], v[4], v[5],
                                                             v[6], v[7], v[8], v[9], v[10], v[11]);
}
