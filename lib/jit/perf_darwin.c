/* There is no perf here. */
#include "jit/perf.h"

void usp_perf_announce(const usp_jit_function *function, uint64_t serial)
{
    (void)function;
    (void)serial;
}

void usp_perf_forked(void)
{
}
