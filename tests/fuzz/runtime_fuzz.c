/*
 * A runtime's readers, on the captures in $UNSPOOL_CAPTURES. An input picks one, and damages the
 * memory that its walk has read, or the tables in its program's file, $UNSPOOL_CAPTURES/program.
 */
#include <fcntl.h>
#include <stdlib.h>

#include "../replay/capture.h"
#include "base/cursor.h"
#include "elf/image.h"
#include "fuzz.h"
#include "jit/sources.h"

enum {
    MAX_DAMAGES = 32
};

struct __attribute__((packed)) damage {
    uint8_t is_in_file : 1, is_relative : 1, width_log : 2, reach_log : 4;
    uint16_t read; /* counted from the last, since a runtime's description is read first */
    uint32_t offset;
    uint64_t value;
};

static GPtrArray *captures;
static char *program;
static gsize program_size;
static struct range tables; /* in the program's file */

__typeof__(mapping_open) __real_mapping_open, __wrap_mapping_open;

int __wrap_mapping_open(const struct process *process, int root, const struct mapping *mapping)
{
    return program && g_str_has_suffix(mapping->path, "/program")
               ? open(fuzz_file(program, program_size), O_RDONLY | O_CLOEXEC)
               : __real_mapping_open(process, root, mapping);
}

static void load_captures(const char *folder)
{
    captures = g_ptr_array_new();
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_str_has_suffix(name, ".capture"))
            g_ptr_array_add(captures, capture_load(path));
        else if (g_str_equal(name, "program"))
            g_assert_true(g_file_get_contents(path, &program, &program_size, NULL));
    }
    if (!program)
        return;
    g_autoptr(GBytes) bytes = g_bytes_new_static(program, program_size);
    g_autoptr(Elf) elf = elf_image_open(&(struct elf_image){-1, bytes});
    const section_header *section = elf_section_header(elf_find_section(elf, ".gopclntab"));
    tables = (struct range){section->sh_offset, section->sh_offset + section->sh_size};
}

/* NULL if it has no room for a word there. */
static uint8_t *find_place(const struct capture *capture, const struct damage *damage)
{
    if (damage->is_in_file && program)
        return (uint8_t *)program + tables.start +
               damage->offset % (tables.end - tables.start - WORD_SIZE);
    guint back = damage->read % (2U << damage->reach_log) % capture->reads->len;
    struct range read = g_array_index(capture->reads, struct range, capture->reads->len - 1 - back);
    uint64_t address = read.start + damage->offset % (read.end - read.start);
    return address % PAGE_BYTES <= PAGE_BYTES - WORD_SIZE ? capture_byte(capture, address) : NULL;
}

void fuzz(const uint8_t *bytes, size_t size)
{
    static struct unwinder *unwinder;
    if (!captures)
        load_captures(getenv("UNSPOOL_CAPTURES"));
    struct cursor input = cursor_of(bytes, size);
    struct capture *capture = captures->pdata[cursor_u8(&input) % captures->len];
    struct {
        uint8_t *place;
        uint64_t word;
    } undo[MAX_DAMAGES];
    size_t count = 0;
    for (struct damage damage; count < MAX_DAMAGES && CURSOR_READ(&input, &damage);) {
        uint8_t *place = undo[count].place = find_place(capture, &damage);
        if (!place)
            continue;
        memcpy(&undo[count].word, place, WORD_SIZE);
        uint64_t value =
            damage.is_relative ? undo[count].word + (int8_t)damage.value : damage.value;
        memcpy(place, &value, 1U << damage.width_log);
        count++;
    }

    unwinder = unwinder ?: unwinder_new(all_source_types());
    struct stack *stack = capture_replay(capture, unwinder);
    print_stack(stack, fuzz_nowhere());
    stack_unref(stack);
    if (program) /* which it has kept open */
        g_clear_pointer(&unwinder, unwinder_free);
    while (count-- > 0)
        memcpy(undo[count].place, &undo[count].word, WORD_SIZE);
}

void fuzz_make_seeds(void)
{
    uint8_t seed[1 + 4 * sizeof(struct damage)];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int number = 0; number < 8; number++) {
        for (size_t i = 0; i < sizeof seed; i++)
            seed[i] = g_rand_int(random);
        fuzz_add_seed(seed, sizeof seed);
    }
}
