#include "runtimes/terms.h"

#include <glib.h>

#define INTERPRETER "/(lib)?python[0-9.]*[dt]*(\\.so[0-9.]*)?$"
#define PACKAGES "/(site|dist)-packages/"
#define LIBRARY "/lib(64)?/python3\\.[0-9]+t?/|<frozen "

/* An installer's scripts go with their package. */
static const struct code_pattern origins[] = {
    {ORIGIN_DEPENDENCY, PACKAGES},
    {ORIGIN_DEPENDENCY, .file = PACKAGES "|^/(usr|.*env[^/]*|.*/\\.local)/bin/[^/.]+$"},
    {ORIGIN_STANDARD, LIBRARY},
    {ORIGIN_STANDARD, .file = LIBRARY},
    {ORIGIN_STANDARD, "<string>$", .name = "^__create_fn__\\."}, /* a dataclass's methods */
    {ORIGIN_RUNTIME, INTERPRETER},
    {ORIGIN_RUNTIME, .name = "^py::jit:"},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, INTERPRETER,
     .name = "^((gc_)?collect(_main|_with_callback)?|_?PyGC_Collect|_Py_RunGC)$"},
    {ROLE_COMPILE, INTERPRETER,
     .name = "^(_?PyAST_Compile\\w*|_PyParser_ASTFrom\\w+|_PyPegen_run_parser\\w*|Py_"
             "CompileString\\w*)$"},
    {ROLE_DISPATCH, INTERPRETER, .name = "^(_PyType_Lookup\\w*|find_name_in_mro)$"},
    {ROLE_CALLS, INTERPRETER, .name = "^_?PyObject_(Generic)?Get(Attr|Method)\\w*$"},
    {0},
};

static const struct code_pattern waits[] = {
    {WAIT_CHILD | TERM_UNLESS_LOCK, .file = "/(subprocess|multiprocessing/popen_\\w+)\\.py$"},
    {WAIT_NETWORK | TERM_UNLESS_LOCK, .file = "/python3[^/]*/(socket|ssl)\\.py$"},
    {TERM_IDLE, .file = "/(concurrent/futures/(thread|process)|multiprocessing/pool)\\.py$",
     .name = "^(_worker|_process_worker|worker)$"},
    {TERM_IDLE, .file = "/threading\\.py$", .name = "^_shutdown$"},
    {0},
};

static const struct landmark landmarks[] = {
    {INTERPRETER, "gc: collecting generation %d...\n", GC_LANDMARK},
    {0},
};

static char *module_of(const char *file)
{
    if (!g_str_has_suffix(file, ".py"))
        return NULL;
    g_autofree char *path = g_str_has_suffix(file, "/__init__.py")
                                ? g_path_get_dirname(file)
                                : g_strndup(file, strlen(file) - strlen(".py"));
    return g_path_get_basename(path);
}

const struct terms cpython_terms = {origins, roles, landmarks, .scope_of = module_of,
                                    .waits = waits};
