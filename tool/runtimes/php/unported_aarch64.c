#include "runtimes/unported.h"

extern const struct runtime php_runtime;
extern const struct terms php_terms;

static bool recognise(struct source *source)
{
    return unported_open(source, &php_runtime, "php", "execute_ex");
}

const struct runtime php_runtime = {
    .name = "PHP",
    .program = "php",
    .version_option = "--version",
    .banner = "(?m)^PHP ",
    .terms = &php_terms,
    .is_unported = true,
    .refusal = NOT_PORTED,
    .source = UNPORTED_SOURCE(recognise),
};
