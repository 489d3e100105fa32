#include "runtimes/unported.h"

extern const struct runtime ruby_runtime;
extern const struct terms ruby_terms;

static bool recognise(struct source *source)
{
    return unported_open(source, &ruby_runtime, "ruby", "rb_errinfo");
}

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .program = "ruby",
    .version_option = "--version",
    .banner = "\\Aruby ",
    .terms = &ruby_terms,
    .is_unported = true,
    .refusal = NOT_PORTED,
    .source = UNPORTED_SOURCE(recognise),
};
