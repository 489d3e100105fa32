#include "runtimes/terms.h"

#define INTERNAL "/libjulia-(internal|codegen)"
#define ADAPTER "^j(fptr|lcapi|lplt|[13]?)_"

/* Base is built with relative paths, and whatever is included later gets an absolute one. */
static const struct code_pattern origins[] = {
    {ORIGIN_RUNTIME, .file = "^$|\\.jl$", .name = ADAPTER, .module = "^\\[jit\\]$|\\.so$"},
    {ORIGIN_DEPENDENCY, .file = "/packages/[^/]+/\\w{5}/.*\\.jl$"},
    {ORIGIN_STANDARD, .file = "^[^/].*\\.jl$|/(share/julia|stdlib/v[0-9.]+)/.*\\.jl$"},
    {ORIGIN_STANDARD, .file = "/(base/JuliaSyntax|deps/srccache)[^/]*/.*\\.jl$"},
    {ORIGIN_STANDARD, "/lib/julia/sys\\.so$", "/base/"},
    {ORIGIN_OWN, .file = "\\.jl$"},
    {ORIGIN_RUNTIME, "/libjulia|/bin/julia$|/lib/julia/libLLVM"},
    {ORIGIN_STANDARD, "/(lib|share)/julia/"},
    {ORIGIN_DEPENDENCY, "/artifacts/[0-9a-f]{40}/|/compiled/v[0-9.]+/"},
    {0},
};

/* As Julia's own counters have it: allocating is not collection, and lowering is not compiling. */
static const struct code_pattern roles[] = {
    {ROLE_GC, INTERNAL,
     .name = "^(i|_)?jl_(gc_collect|safepoint_wait_gc|(parallel_|concurrent_)?gc_\\w*threadfun)$"},
    {ROLE_COMPILE, INTERNAL,
     .name = "^i?jl_(compile_(method_internal|codeinst\\w*)|generate_fptr\\w*|type_infer)$"},
    {ROLE_DISPATCH, INTERNAL,
     .name = "^(jl_lookup_generic_?|jl_mt_assoc_by_type|_gf_invoke_lookup)$"},
    {ROLE_CALLS, INTERNAL,
     .name = "^(i?jl_apply_generic|[_i]?jl_invoke|jl_f__call_latest|jl_f_invokelatest|do_apply)$"},
    {ROLE_CALLS, .name = "^jfptr_"},
    {0},
};

/* A task that waits runs the scheduler on its own stack, which then polls or sleeps for all. */
static const struct code_pattern waits[] = {
    {WAIT_SLEEP, .file = "(^|/)asyncevent\\.jl$", .name = "^sleep$"},
    {WAIT_CHILD, .file = "(^|/)process\\.jl$", .name = "^#?(wait|success|read)\\b"},
    {WAIT_NETWORK, .file = "/(Sockets|Downloads)/src/"},
    {WAIT_NETWORK, .file = "(^|/)stream\\.jl$", .name = "^\\w+\\(::(Sockets\\.)?TCPSocket\\b"},
    {WAIT_POLL, .file = "(^|/)stream\\.jl$", .name = "^(wait_readnb|uv_write)$"},
    {WAIT_LOCK, .file = "(^|/)(lock|channels|task)\\.jl$",
     .name = "^(slowlock|acquire|(take|put)_(un)?buffered|_wait)$"},
    {TERM_IDLE, .file = "(^|/)task\\.jl$", .name = "^(task_done_hook|wait_forever)$"},
    {0},
};

const struct terms julia_terms = {origins, roles, .part = "macro expansion", .waits = waits};
