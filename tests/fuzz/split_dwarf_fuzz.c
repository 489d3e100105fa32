/*
 * An input is an ELF file with DWARF, which is also its own package and each of its .dwo files; or
 * else a mangled name.
 */
#include <fcntl.h>
#include <unistd.h>

#include "elf/elf_module.h"
#include "elf/mangling.h"
#include "fuzz.h"
#include "modules.h"

enum {
    ADDRESSES = 16
};

static const char *input;

int __wrap_root_resolve(int root, const char *path);

int __wrap_root_resolve(int root G_GNUC_UNUSED, const char *path)
{
    return strstr(path, ".dw") ? open(input, O_PATH | O_CLOEXEC) : -1;
}

void fuzz(const uint8_t *bytes, size_t size)
{
    if (size > 0 && bytes[0] == '_') {
        g_autofree char *symbol = g_strndup((const char *)bytes, size);
        g_free(mangling_name(symbol));
        g_free(mangling_parameters(symbol));
        return;
    }
    input = fuzz_file(bytes, size);
    g_autoptr(Module) module = elf_module_new((struct elf_image){open(input, O_RDONLY | O_CLOEXEC)},
                                              FRAME_NATIVE, "/program");
    const section_header *text =
        module ? elf_section_header(elf_find_section(elf_module_handle(module), ".text")) : NULL;
    for (uint64_t part = 0; text && part < ADDRESSES; part++)
        question_module(module, text->sh_addr + text->sh_size / ADDRESSES * part);
    if (module)
        g_free(module->ops->take_notice(module));
}

void fuzz_make_seeds(void)
{
    const char *const symbols[] = {"_ZNK4shop4CartISt4pairIiiEE5totalIS2_EEvRT_",
                                   "_ZN7accents13gr$uf6$$udf$e17h0123456789abcdefE"};
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        fuzz_add_seed(symbols[i], strlen(symbols[i]));
}
