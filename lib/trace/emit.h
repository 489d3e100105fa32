/* The threads' side of tracing, as the rest of the library sees it. */
#pragma once

/* Arranges for a thread's chunks to be given up when it exits, and undoes that. */
void usp_emit_load(void);
void usp_emit_unload(void);

/* Has the calling thread let go of pools whose sessions have ended. */
void usp_emit_let_go(void);

/* In the child of a fork, lets go of the parent's pools. */
void usp_emit_after_fork(void);
