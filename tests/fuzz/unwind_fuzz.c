/*
 * Unwind tables, their expressions, and the reading of instructions. An input is a shared library,
 * followed by pairs of bytes that each stand for a word: the pcs to start from, and a stack.
 */
#include "code/code_map.h"
#include "elf/elf_module.h"
#include "fuzz.h"
#include "modules.h"

#define BIAS UINT64_C(0x10000000)
#define STACK UINT64_C(0x7000000000)

enum {
    WORDS = 64,
    WALKS = 12,
};

/* Nearly all words would otherwise point at nothing. */
static uint64_t choose_word(const GArray *functions, uint8_t which, uint8_t offset)
{
    if (which >= 192 || functions->len == 0)
        return which == 255 ? offset : STACK + offset * UINT64_C(2);
    return BIAS + g_array_index(functions, struct range, which % functions->len).start + offset;
}

static void walk_from_each(struct code_map *map, const uint64_t *words, uint32_t known)
{
    static struct walk walk;
    struct stack_window stack = {STACK, WORDS * sizeof *words, (const uint8_t *)words};
    for (int start = 0; start < WALKS; start++) {
        struct snapshot snapshot = {clock_now(), .stack = &stack};
        struct registers *registers = &snapshot.registers;
        memcpy(registers->value, words + start, sizeof registers->value);
        registers->known = (start % 2 ? known : ALL_REGISTERS) | REGISTER_BIT(REGISTER_PC) |
                           REGISTER_BIT(REGISTER_SP);
        registers->value[REGISTER_SP] = STACK + start * sizeof *words;
        code_map_walk(map, &snapshot, &walk);
        g_assert_true(walk.depth <= MAX_FRAMES && walk.outcome < OUTCOME_COUNT);
    }
}

void fuzz(const uint8_t *bytes, size_t size)
{
    static const struct source_type *const no_sources[] = {NULL};
    if (size < (size_t)2 * WORDS)
        return;
    const uint8_t *choices = bytes + size - (size_t)2 * WORDS;
    struct elf_image image = {.fd = -1, .bytes = g_bytes_new(bytes, size)};
    struct module *module = elf_module_new(image, FRAME_NATIVE, "/nowhere/library.so");
    if (!module)
        return;
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct range));
    elf_module_list_functions(module, functions);
    uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = choose_word(functions, choices[2 * i], choices[2 * i + 1]);

    g_autoptr(Code) code = code_new(module, LIFETIME_PERMANENT);
    code->bias = BIAS;
    code_add_range(code, BIAS, BIAS + size);
    struct mapped_files *files = mapped_files_new();
    struct code_map *map = code_map_new((struct process){0}, files, no_sources);
    map->space.rereads.repaid_at = NEVER; /* there is no process whose mappings could be read */
    range_map_add(&map->space.mappings, code);
    walk_from_each(map, words, (choices[0] << 8 | choices[1]) & ALL_REGISTERS);
    question_module(module, words[0] - BIAS);
    code_map_free(map);
    mapped_files_free(files);
}
