/*
 * JITs that are built on LLVM are read through the general sources. Some register only their unwind
 * tables unless they are told otherwise, which gives whole stacks without names. The names are then
 * only in LLVM's private tables, so this says what to tell them.
 */
#include "code/source.h"
#include "jit/registered_frames.h"
#include "runtimes/runtime.h"

struct llvm {
    struct source source;
    unsigned nameless_samples;
};

static void advise(struct source *source, const struct snapshot *snapshot G_GNUC_UNUSED,
                   struct walk *walk)
{
    if (walk_needs_names(walk, &((struct llvm *)source)->nameless_samples))
        source_notice(source,
                      "JITLink names its code only if that has debug information (clang -g); "
                      "--jit-linker=rtdyld always does");
}

static bool open_lli(struct source *source)
{
    g_autofree char *name = g_path_get_basename(source->library->module->path);
    return g_str_has_prefix(name, "lli");
}

/* LLVM's lazy JIT turns a static function "f" into the global "__orc_lcl.f.12". */
static void drop_orc_promotion(char *name, bool is_generated G_GNUC_UNUSED)
{
    static const char prefix[] = "__orc_lcl.";
    char *number = g_str_has_prefix(name, prefix) ? strrchr(name + strlen(prefix), '.') : NULL;
    if (number) {
        *number = '\0';
        memmove(name, name + strlen(prefix), strlen(name + strlen(prefix)) + 1);
    }
}

/* Numba tags each name with a serial number and its settings: "f[abi:v3][abi:c8tJ...]". */
static void drop_numba_tags(char *name)
{
    char *tags = strstr(name, "[abi:v");
    char *settings =
        tags && g_ascii_isdigit(tags[strlen("[abi:v")]) ? strstr(tags, "][abi:") : NULL;
    char *end = settings ? strchr(settings + 1, ']') : NULL;
    if (end)
        memmove(tags, end + 1, strlen(end));
}

static const struct source_type llvm_source = {
    .size = sizeof(struct llvm),
    .rank = RANK_OWN_FRAMES,
    .open = open_lli,
    .weave = advise,
};

extern const struct terms llvm_terms;

const struct runtime llvm_runtime = {
    .name = "LLVM",
    .program = "lli",
    .version_option = "--version",
    .banner = "LLVM version ",
    .reach = EITHER_WAY,
    .source = &llvm_source,
    .terms = &llvm_terms,
    .tidy_symbol = drop_orc_promotion,
    .tidy_name = drop_numba_tags,
};
