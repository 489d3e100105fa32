#include "elf/landmarks.h"

#include "arch/arch.h"
#include "runtimes/runtime.h"

enum {
    MAX_LANDMARKS = 16
};

static struct cursor bytes_of(Elf *elf, const char *name, uint32_t flags, uint64_t *address)
{
    const section_header *section = elf_section_header(elf_find_section(elf, name));
    *address = section ? section->sh_addr : 0;
    return elf_loaded_bytes(elf, *address, section ? section->sh_size : 0, flags);
}

static void add_function(GArray *found, Elf *elf, const char *name, uint64_t user,
                         GArray *functions)
{
    const struct range *piece = ranges_find(functions, user);
    if (!piece)
        return;
    g_array_append_val(found, ((struct symbol){*piece, name}));
    /* A compiler moves rare code, such as logging, to a piece that jumps back into the rest. */
    uint64_t target = arch_find_jump_out(&(struct code_reader){elf_read_instructions, elf}, user,
                                         piece->start, piece->end);
    const struct range *rest = target ? ranges_find(functions, target) : NULL;
    if (rest && target != rest->start)
        g_array_append_val(found, ((struct symbol){*rest, name}));
}

static void add_landmark(GArray *found, Elf *elf, const struct landmark *landmark,
                         GArray *functions)
{
    uint64_t data_start, start;
    struct cursor data = bytes_of(elf, ".rodata", PF_R, &data_start);
    struct cursor code = bytes_of(elf, ".text", PF_X, &start);
    const uint8_t *text =
        data.left ? memmem(data.at, data.left, landmark->text, strlen(landmark->text) + 1) : NULL;
    for (uint64_t user;
         text && found->len < MAX_LANDMARKS &&
         (user = arch_find_reference(code.at, code.left, start, data_start + (text - data.at)));) {
        add_function(found, elf, landmark->name, user, functions);
        code = cursor_after(code, user + 2 - start);
        start = user + 2;
    }
}

GArray *landmarks_find(Elf *elf, const char *path, GArray *functions)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    FOR_EACH_RUNTIME (runtime)
        for (const struct landmark *each = runtime->terms ? runtime->terms->landmarks : NULL;
             elf && each && each->module; each++)
            if (g_regex_match_simple(each->module, path, G_REGEX_RAW, 0))
                add_landmark(found, elf, each, functions);
    ranges_sort(found);
    return found;
}
