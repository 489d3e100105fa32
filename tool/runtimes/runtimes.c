#include "runtimes/runtime.h"

extern const struct runtime cpython_runtime, dotnet_runtime, go_runtime, hotspot_runtime,
    julia_runtime, llvm_runtime, postgresql_runtime, unread_runtime, v8_runtime;
extern const struct runtime unread_lua_runtime, unread_perl_runtime, unread_pypy_runtime,
    unread_r_runtime;

const struct runtime *const runtimes[] = {
    &julia_runtime,       &hotspot_runtime,
    &cpython_runtime,     &v8_runtime,
    &dotnet_runtime,      &llvm_runtime,
    &go_runtime,          &postgresql_runtime,
    &unread_runtime,      &unread_lua_runtime,
    &unread_perl_runtime, &unread_pypy_runtime,
    &unread_r_runtime,    NULL,
};
