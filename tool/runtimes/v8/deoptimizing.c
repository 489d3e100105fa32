#include "runtimes/v8/deoptimizing.h"

#include "elf/elf_module.h"
#include "runtimes/v8/frames.h"

/* These take the old frame off the stack before they put the new ones there. */
static const char *const rebuilders[] = {
    "Builtins_DeoptimizationEntry_Eager",
    "Builtins_DeoptimizationEntry_Lazy",
    NULL,
};

/* The new frames have made no call. Each is given the start of one of these to return to. */
static const char *const resumers[] = {
    "Builtins_InterpreterEnterAtBytecode",
    "Builtins_InterpreterEnterAtNextBytecode",
    "Builtins_BaselineOrInterpreterEnterAtBytecode",
    "Builtins_BaselineOrInterpreterEnterAtNextBytecode",
    "Builtins_ContinueToCodeStubBuiltin",
    "Builtins_ContinueToCodeStubBuiltinWithResult",
    "Builtins_ContinueToJavaScriptBuiltin",
    "Builtins_ContinueToJavaScriptBuiltinWithResult",
    NULL,
};

/* By addresses in the file, since V8 maps its builtins again near the code that it makes. */
static bool starts_one_of(struct module *node, const char *const *names, uint64_t address)
{
    while (*names && elf_module_symbol(node, *names) != address)
        names++;
    return *names;
}

bool v8_describe_deoptimizing(struct code_site *site)
{
    if (site->module->kind != FRAME_NATIVE)
        return false;
    if (site->site.arrival == ARRIVAL_FUNCTION_START &&
        starts_one_of(site->module, resumers, site->address + 1)) {
        site->site.rule = v8_rule_with_frame();
        site->site.arrival = ARRIVAL_EXPECTED;
        site->address++; /* into the builtin, from the byte before it */
        return true;
    }
    struct range function;
    if (!module_function(site->module, site->address, &function) ||
        !starts_one_of(site->module, rebuilders, function.start))
        return false;
    site->site.rule.kind = RULE_IN_FLUX;
    return true;
}
