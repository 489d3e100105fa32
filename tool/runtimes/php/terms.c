#include "runtimes/terms.h"

#define ENGINE "/(lib|ls)?php(-fpm|-cgi)?[0-9.]*(\\.so[0-9.]*)?$"
#define OPCACHE "/opcache\\.so$"
#define EXTENSIONS "/php[0-9.]*/(modules/|extensions/[^/]+/|[0-9]{8}/)[^/]+\\.so$"
#define PACKAGES "/vendor/|^/usr/share/(php|pear)/|^phar://"
#define INTERNAL "^\\[php\\]$"

static const struct code_pattern origins[] = {
    {ORIGIN_DEPENDENCY, PACKAGES},
    {ORIGIN_STANDARD, INTERNAL},
    {ORIGIN_RUNTIME, ENGINE "|" OPCACHE "|" EXTENSIONS},
    {ORIGIN_RUNTIME, "^\\[jit\\]$", .name = "^\\[opcache JIT\\]$"},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, ENGINE, .name = "^zend_gc_collect_cycles$"},
    {ROLE_COMPILE, ENGINE "|" OPCACHE,
     .name = "^(compile_(file|string|filename)|persistent_compile_file|zend_optimize_script|"
             "zend_jit_(script|op_array|hot_func|compile_(root|side)_trace)|zend_runtime_jit|"
             "zend_(build_cfg|build_ssa|ssa_inference))$"},
    {ROLE_DISPATCH, ENGINE,
     .name = "^(zend_std_get_(static_)?method|zend_is_callable_(ex|at_frame))$"},
    {ROLE_CALLS, ENGINE, .name = "^zend_call_(known_)?function$"},
    {0},
};

static const struct code_pattern waits[] = {
    {WAIT_CHILD, INTERNAL, .name = "^(exec|system|passthru|shell_exec|proc_close|pclose)$"},
    {WAIT_NETWORK, INTERNAL, .name = "^(curl_(exec|multi_select)|stream_socket_(client|accept))$"},
    {0},
};

const struct terms php_terms = {origins, roles, .waits = waits};
