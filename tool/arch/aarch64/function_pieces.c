#include "elf/function_pieces.h"

#include "arch/aarch64/decoder.h"
#include "base/ranges.h"

enum {
    MAX_PIECE = 4 << 20
};

/* Returns how many instructions it has put in a new block. */
static size_t read_piece(struct module *module, struct range range, uint32_t **words)
{
    size_t size = MIN(range.end - range.start, MAX_PIECE);
    *words = g_malloc(size);
    return module->ops->read(module, range.start, *words, size) / INSTRUCTION_SIZE;
}

static void add_piece(struct module *module, uint64_t address, GArray *pieces)
{
    struct range piece;
    if (!ranges_find(pieces, address) && module_function(module, address, &piece)) {
        g_array_append_val(pieces, piece);
        ranges_sort(pieces);
    }
}

GArray *function_pieces(struct module *module, uint64_t entry)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct range));
    add_piece(module, entry, pieces);
    if (pieces->len == 0)
        return pieces;
    struct range body = g_array_index(pieces, struct range, 0);
    g_autofree uint32_t *words = NULL;
    for (size_t i = 0, count = read_piece(module, body, &words); i < count; i++) {
        struct instruction one = instruction_decode(words[i], body.start + i * INSTRUCTION_SIZE);
        if (one.operation == OP_BRANCH)
            add_piece(module, one.target, pieces);
    }
    return pieces;
}

struct range function_opening(struct module *module, uint64_t entry, GArray *pieces, int64_t field)
{
    const struct range *body = ranges_find(pieces, entry);
    if (!body)
        return (struct range){0};
    uint64_t any_store = 0, store = 0, next = entry;
    while (next < body->end) {
        struct instruction one =
            instruction_at(&(struct code_reader){module->ops->read, module}, next);
        next += INSTRUCTION_SIZE;
        if (instruction_ends_run(&one))
            break;
        if (one.operation != OP_STORE || one.from == REGISTER_SP || one.from == REGISTER_FP)
            continue;
        any_store = any_store ?: next;
        if (!store && field >= one.amount && field < one.amount + (int64_t)one.count * one.size)
            store = next;
    }
    struct range opening = {store ?: any_store ?: next, next};
    for (guint i = 0; i < pieces->len; i++) {
        struct range piece = g_array_index(pieces, struct range, i);
        g_autofree uint32_t *words = NULL;
        for (size_t j = 0, count = read_piece(module, piece, &words); j < count; j++) {
            struct instruction one =
                instruction_decode(words[j], piece.start + j * INSTRUCTION_SIZE);
            if (one.operation != OP_ADDRESS && one.target >= opening.start)
                opening.end = MIN(opening.end, one.target);
        }
    }
    return opening;
}
