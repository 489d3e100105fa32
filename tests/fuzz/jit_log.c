#include "jit_log.h"

#include <fcntl.h>
#include <unistd.h>

#include "code/code_map.h"
#include "fuzz.h"
#include "jit/jit_log.h"
#include "jit/sources.h"
#include "modules.h"
#include "runtimes/v8/names.h"

const char *const announced_names[] = {
    "JS:*leaf file:///srv/app.js:12:34",
    "JS:~ /srv/app.js:1:1",
    "JS:$sum-7-liftoff",
    "int32 [shop] Shop.Cart`1[System.String]::Total(int32)[OptimizedTier1]",
    "julia_pushNOT._16402",
    "_ZN4shop4CartIiE5totalEv",
    NULL,
};

static gboolean question_holding(void *end, void *holding G_GNUC_UNUSED, void *context)
{
    struct source *source = context;
    uint64_t address = GPOINTER_TO_SIZE(end) - 1;
    jit_log_search(source, address);
    const struct code *code = range_map_find(&source->map, address);
    if (code)
        question_module(code->module, address - code->bias);
    return FALSE;
}

void fuzz_jit_log(const struct source_type *type, const uint8_t *bytes, size_t size)
{
    const struct source_type *const types[] = {type, NULL};
    struct mapped_files *files = mapped_files_new();
    struct code_map *map = code_map_new((struct process){getpid(), getpid()}, files, types);
    map->space.context.time = NEVER;
    map->space.context.dialect = size % 2 ? v8_read_name : NULL;
    g_autoptr(Code) library =
        code_new(module_new_bare(FRAME_NATIVE, "/runtime"), LIFETIME_PERMANENT);
    source_set_open(&map->space.sources, type, library);
    g_assert_true(map->space.sources.open->len == 1);
    struct jit_log *jit_log = (struct jit_log *)source_set_at(&map->space.sources, 0);
    jit_log_use_file(jit_log, open(fuzz_file(bytes, 0), O_RDONLY | O_CLOEXEC));
    for (size_t half = 1; half <= 2; half++) {
        fuzz_file(bytes, size * half / 2);
        jit_log_read(jit_log);
        jit_log_advance(&jit_log->source);
        g_tree_foreach(jit_log->holdings, question_holding, jit_log);
    }
    code_map_free(map);
    mapped_files_free(files);
}
