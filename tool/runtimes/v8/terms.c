#include "runtimes/terms.h"

#define NODE "/(node(js)?[0-9]*|libnode\\.so[0-9.]*)$"

static const struct code_pattern origins[] = {
    {ORIGIN_DEPENDENCY, .file = "/node_modules/|/\\.yarn/|^/usr/share/nodejs/"},
    {ORIGIN_DEPENDENCY, "/node_modules/"},
    {ORIGIN_STANDARD, .file = "^node:"},
    {ORIGIN_STANDARD, "^\\[jit\\]$", .name = "^RegExp: "},
    /* Those that scripts call by name, such as ArrayPrototypeSort. */
    {ORIGIN_STANDARD, NODE, .name = "^Builtins_(\\w+Prototype|Json|Array(Map|Filter|ForEach))"},
    {ORIGIN_RUNTIME, NODE},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, NODE,
     .name =
         "^v8::internal::(Heap::(CollectGarbage|PerformGarbageCollection|StartIncrementalMarking)"
         "|(Scavenger(Collector|Job\\w*)?|ConcurrentMarking|IncrementalMarking(Job)?|\\w*Sweeper|"
         "\\w*Evacuat\\w+|PointersUpdatingJob|ParallelClearingJob|M\\w+(Compact|Sweep)Collector)"
         "::(\\w+::)*(Run\\w*|Step|Advance\\w+|Process\\w+|Parallel\\w+|Ensure\\w*Completed))$"},
    {ROLE_COMPILE, NODE,
     .name = "^v8::internal::(Compiler::|Runtime_(Compile|NotifyDeoptimized)|Deoptimizer::|"
             "Optimiz\\w+Compil\\w+::|baseline::|maglev::|compiler::|"
             "wasm::(CompileLazy|WasmCompilationUnit::))"},
    {ROLE_DISPATCH, NODE,
     .name =
         "^v8::internal::Runtime_\\w+IC_Miss$|^Builtins_(Keyed)?(Load|Store|Has|Define\\w+)\\w*IC"},
    {ROLE_CALLS, NODE, .name = "^Builtins_Call(Function|BoundFunction|Varargs|WithSpread)?(_|$)"},
    {0},
};

static const struct code_pattern waits[] = {
    {WAIT_CHILD, .file = "^node:(internal/)?child_process$", .name = "spawnSync$"},
    {0},
};

const struct terms v8_terms = {origins, roles, .waits = waits};
