#include "runtimes/php/layout.h"

#include "elf/elf_module.h"
#include "runtimes/runtime.h"

extern const struct runtime php_runtime;

static const struct php_layout layouts[] = {
    {VERSION(8, 0), 488, 56, 68, 72, 144, 56, 152, 192},
    {VERSION(8, 1), 488, 56, 68, 72, 144, 56, 152, 184},
    {VERSION(8, 2), 488, 72, 80, 88, 152, 56, 152, 184},
    {VERSION(8, 3), 488, 72, 76, 80, 144, 56, 152, 184},
    {VERSION(8, 4), 488, 88, 96, 104, 168, 56, 152, 184},
    {VERSION(8, 5), 512, 88, 96, 104, 168, 56, 152, 184},
};

/* No symbol has the version, but every build has the header that it may send to a browser. */
static int find_version(const struct source *source)
{
    static const char header[] = "X-Powered-By: PHP/";
    struct range constants = source_section(source, ".rodata");
    struct cursor bytes = elf_loaded_bytes(elf_module_handle(source->library->module),
                                           constants.start - source->library->bias,
                                           constants.end - constants.start, 0);
    const uint8_t *found = bytes.left ? memmem(bytes.at, bytes.left, header, strlen(header)) : NULL;
    const char *text = found ? cursor_string_at(bytes, found - bytes.at) : NULL;
    return text ? version_after("^X-Powered-By: PHP/", text) : NO_VERSION;
}

const struct php_layout *php_layout_find(struct source *source)
{
    int version = find_version(source);
    if (!runtime_admits(&php_runtime, version, source))
        return NULL;
    for (const struct php_layout *each = layouts; each < layouts + G_N_ELEMENTS(layouts); each++)
        if (each->version == version)
            return each;
    return NULL;
}
