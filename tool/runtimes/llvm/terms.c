#include "runtimes/terms.h"

static const struct code_pattern origins[] = {
    {ORIGIN_RUNTIME, "/lli(-[0-9]+)?$|/libLLVM|/libllvmlite"},
    {0},
};

/* The entries of its JITs, and not all of LLVM: to a compiler's user, that is the application. */
static const struct code_pattern roles[] = {
    {ROLE_COMPILE, .name = "^(llvm::(MCJIT::(generateCodeForModule|finalizeObject)|orc::"
                           "(ExecutionSession::lookup|MaterializationTask::run))$|"
                           "LLVMPY_(Run\\w*Pass|FinalizeObject))"},
    {ROLE_COMPILE, "/numba/core/dispatcher\\.py$", .name = "\\._compile_for_args$"},
    {0},
};

const struct terms llvm_terms = {origins, roles};
