/* The program's half of the handshake with `unspool record`, which handshake.h describes. */
#pragma once

#include <unspool/fxt.h>

/* Shows recorders that the library is ready, and joins the one that the environment names. */
void usp_recorder_load(const char *variable);

/* Acts on GATE_ASKED, and clears it. Safe in a signal handler, and in many threads at once. */
void usp_recorder_answer(void);

/* The patterns of the probes that the latest recorder asked for. */
const char *usp_recorder_probes(void);

/* As much of a probe's string as can be read, up to about `limit` bytes. NULL is empty. */
usp_fxt_string usp_recorder_string(const char *text, size_t limit);

/* In the child of a fork, before it lets go of the pools: has its first event ask for its own. */
void usp_recorder_after_fork(void);
