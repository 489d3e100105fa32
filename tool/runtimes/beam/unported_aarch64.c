#include "runtimes/unported.h"

extern const struct runtime beam_runtime;
extern const struct terms beam_terms;

static bool recognise(struct source *source)
{
    return unported_open(source, &beam_runtime, "beam", "enif_alloc");
}

const struct runtime beam_runtime = {
    .name = "BEAM",
    .program = "erl",
    .version_option = "-version",
    .banner = "emulator version ",
    .terms = &beam_terms,
    .is_unported = true,
    .refusal = NOT_PORTED,
    .source = UNPORTED_SOURCE(recognise),
};
