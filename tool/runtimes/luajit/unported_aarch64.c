#include "runtimes/unported.h"

extern const struct runtime luajit_runtime;
extern const struct terms luajit_terms;

static bool recognise(struct source *source)
{
    return unported_open(source, &luajit_runtime, "luajit", "luaJIT_setmode");
}

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .program = "luajit",
    .version_option = "-v",
    .banner = "\\ALuaJIT ",
    .terms = &luajit_terms,
    .is_unported = true,
    .refusal = NOT_PORTED,
    .source = UNPORTED_SOURCE(recognise),
};
