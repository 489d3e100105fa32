/* The files from which perf learns of generated code, if UNSPOOL_JIT_PERF asks for them. */
#pragma once

#include <unspool/jit.h>

/* The caller keeps these from running at once. A file that cannot be written is given up. */
void usp_perf_announce(const usp_jit_function *function, uint64_t serial);

/* In the child of a fork(), whose files have other names. */
void usp_perf_forked(void);
