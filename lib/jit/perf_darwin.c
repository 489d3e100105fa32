/* There is no perf here. */
#include "jit/perf.h"

#include "sys/compiler.h"

void usp_perf_announce(USP_UNUSED const usp_jit_function *function, USP_UNUSED uint64_t serial)
{
}

void usp_perf_forked(void)
{
}
