#include "runtimes/unported.h"

extern const struct runtime dotnet_runtime;
extern const struct terms dotnet_terms;

static bool recognise(struct source *source)
{
    return unported_open(source, &dotnet_runtime, "libcoreclr", "coreclr_initialize");
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .program = "dotnet",
    .version_option = "--list-runtimes",
    .banner = "Microsoft\\.NETCore\\.App ",
    .terms = &dotnet_terms,
    .is_unported = true,
    .refusal = NOT_PORTED,
    .source = UNPORTED_SOURCE(recognise),
};
