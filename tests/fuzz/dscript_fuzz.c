/* Provider definitions, and the header that each target makes from them. */
#include "dscript/header.h"
#include "dscript/parser.h"
#include "fuzz.h"

/* Stands in for cpp, which is not ours to test and would open whatever the input names. */
bool __wrap_toolchain_run(const char *command, char **arguments, char **output, GError **error);
bool __wrap_toolchain_run(const char *command G_GNUC_UNUSED, char **arguments, char **output,
                          GError **error)
{
    return g_file_get_contents(arguments[g_strv_length(arguments) - 1], output, NULL, error);
}

void fuzz(const uint8_t *bytes, size_t size)
{
    static const struct dtarget *const targets[] = {&apple_target, &sdt_target, &runtime_target};
    const struct preprocessing preprocessing = {.arguments = (char *[]){NULL}};
    g_autoptr(dscript) script = dscript_new();
    g_autoptr(GError) error = NULL;
    if (!dscript_read(script, fuzz_file(bytes, size), &preprocessing, true, &error)) {
        g_assert_nonnull(error);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_autoptr(GString) header = header_write(script, targets[i], &error);
        g_assert_true(!header != !error);
        g_clear_error(&error);
    }
}

void fuzz_make_seeds(void)
{
    static const char *const scripts[] = {
        "typedef struct item { int count[2]; } item_t, *items_t;\n"
        "enum colour { RED = 1 };\n"
        "provider shop { probe sold(const item_t *item, unsigned long n, void (*then)(int));\n"
        "    probe moved(uintptr_t from) : (string to); /* translated */ };\n"
        "#pragma D attributes Evolving/Evolving/Common provider shop args\n"
        "#pragma D option lazyload\n",

        "#!/usr/sbin/dtrace -s\n#include \"types.h\"\n#define Oid unsigned int\n"
        "# 1 \"types.h\" 1\ntypedef __signed__ char tiny; static int f(void) { return 'x'; }\n"
        "# 4 \"shop.d\" 2\nBEGIN {} // nothing\nprovider db { probe query__start(tiny, double); };",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++)
        fuzz_add_seed(scripts[i], strlen(scripts[i]));
}
