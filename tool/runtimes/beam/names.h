/* Functions as their language's own stack traces spell them. */
#pragma once

/* What every process returns to in the end. */
#define BEAM_BOTTOM "erts_beamasm:normal_exit/0"

/* `symbol` is the emulator's: "module:function/arity", or "module::part" for its own code. */
char *beam_name(const char *symbol);
