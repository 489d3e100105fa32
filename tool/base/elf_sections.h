/* What every user of libelf needs. */
#pragma once

#include <gelf.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* The next section of this name, or the first after NULL. Stores its header. */
static inline Elf_Scn *elf_next_named(Elf *elf, Elf_Scn *section, const char *name,
                                      GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, header) &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            break;
    return section;
}
