#include "code/source.h"

#include "code/elf_module.h"

uint64_t source_symbol(const struct source *source, const char *name)
{
    uint64_t address = elf_module_symbol(source->library->module, name);
    return address ? address + source->library->bias : 0;
}

struct range source_section(const struct source *source, const char *name)
{
    const Elf64_Shdr *section =
        elf64_getshdr(elf_find_section(elf_module_handle(source->library->module), name));
    uint64_t start = section ? section->sh_addr + source->library->bias : 0;
    return (struct range){start, start + (section ? section->sh_size : 0)};
}
