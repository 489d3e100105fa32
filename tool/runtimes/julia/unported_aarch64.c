#include "runtimes/julia/names.h"
#include "runtimes/unported.h"

extern const struct runtime julia_runtime;
extern const struct terms julia_terms;

static bool recognise(struct source *source)
{
    return unported_open(source, &julia_runtime, "libjulia-internal", "ijl_apply_generic");
}

const struct runtime julia_runtime = {
    .name = "Julia",
    .program = "julia",
    .version_option = "--version",
    .banner = "julia version ",
    .terms = &julia_terms,
    .marker = "jfptr_",
    .demangle = julia_demangle,
    .tidy_name = julia_tidy_name,
    .shipped_sources = "share/julia/base",
    .is_unported = true,
    .refusal = NOT_PORTED,
    .source = UNPORTED_SOURCE(recognise),
};
