#include "runtimes/runtime.h"

/* clang-format off */
#define RUNTIMES(ROW) \
    ROW(julia_runtime) \
    ROW(hotspot_runtime) \
    ROW(cpython_runtime) \
    ROW(v8_runtime) \
    ROW(dotnet_runtime) \
    ROW(llvm_runtime) \
    ROW(go_runtime) \
    ROW(php_runtime) \
    ROW(postgresql_runtime) \
    ROW(luajit_runtime) \
    ROW(beam_runtime) \
    ROW(ruby_runtime) \
    ROW(unread_runtime) \
    ROW(unread_lua_runtime) \
    ROW(unread_perl_runtime) \
    ROW(unread_pypy_runtime) \
    ROW(unread_r_runtime)
/* clang-format on */

#define DECLARE(name) extern const struct runtime name;
RUNTIMES(DECLARE)

#define ADDRESS(name) &(name),
const struct runtime *const runtimes[] = {RUNTIMES(ADDRESS) NULL};
