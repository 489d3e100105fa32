/* Perf maps, and the runtimes' ways of writing names in them. */
#include "fuzz.h"
#include "jit_log.h"

void fuzz(const uint8_t *bytes, size_t size)
{
    fuzz_jit_log(&perf_map_source, bytes, size);
}

void fuzz_make_seeds(void)
{
    g_autoptr(GString) map = g_string_new("0x1000 400 a block of stubs\r\n");
    for (int i = 0; announced_names[i]; i++) {
        g_string_append_printf(map, "%x 60 %s\n", 0x1000 + 0x40 * i, announced_names[i]);
        fuzz_add_seed(map->str, map->len);
    }
}
