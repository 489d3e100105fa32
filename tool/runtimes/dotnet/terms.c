#include "runtimes/terms.h"

#define JIT "^\\[jit\\]$"
#define CORECLR "/libcoreclr\\.so$"

static const struct code_pattern origins[] = {
    {ORIGIN_STANDARD, JIT, .name = "^(System|Internal|Interop)[.+]"},
    {ORIGIN_DEPENDENCY, JIT, .name = "^(Microsoft|Newtonsoft|Npgsql|NuGet|FSharp|Xunit)\\."},
    {ORIGIN_RUNTIME, CORECLR "|/lib(clrjit|clrgc\\w*|hostfxr|hostpolicy)\\.so$|/dotnet$"},
    {ORIGIN_STANDARD, "/Microsoft\\.NETCore\\.App/"},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, CORECLR, .name = "^(WKS|SVR)::(GCHeap::GarbageCollect|gc_heap::(b?gc_thread|gc1))"},
    {ROLE_COMPILE, "/libclrjit\\.so$"},
    {0},
};

static const struct code_pattern waits[] = {
    {WAIT_SLEEP, JIT, .name = "^System\\.Threading\\.Thread\\.Sleep"},
    {WAIT_LOCK, JIT, .name = "^System\\.Threading\\.(SpinWait|SpinLock)\\."},
    {WAIT_CHILD, JIT, .name = "^System\\.Diagnostics\\.Process\\.WaitForExit"},
    {WAIT_NETWORK, JIT, .name = "^System\\.Net\\.Sockets\\.Socket\\."},
    {WAIT_PIPE, JIT, .name = "^System\\.IO\\.Pipes\\."},
    {TERM_IDLE, JIT, .name = "^System\\.Threading\\.LowLevelLifoSemaphore\\.Wait"},
    {0},
};

static const struct landmark landmarks[] = {
    {CORECLR, "condemned generation num: %d\n", GC_LANDMARK},
    {0},
};

const struct terms dotnet_terms = {origins, roles, landmarks, .waits = waits};
