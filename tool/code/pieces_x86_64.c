#include <Zydis/Zydis.h>

#include "code/pieces.h"
#include "code/ranges.h"

enum {
    MAX_FUNCTION = 4 << 20
};

static void add_piece(struct module *module, uint64_t address, GArray *pieces)
{
    struct range piece;
    if (!ranges_find(pieces, address) && module_function(module, address, &piece)) {
        g_array_append_val(pieces, piece);
        ranges_sort(pieces);
    }
}

GArray *function_pieces(struct module *module, uint64_t address)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct range));
    add_piece(module, address, pieces);
    if (pieces->len == 0)
        return pieces;
    struct range body = g_array_index(pieces, struct range, 0);
    size_t size = MIN(body.end - body.start, MAX_FUNCTION);
    g_autofree uint8_t *bytes = g_malloc(size);
    size = module->ops->read(module, body.start, bytes, size);

    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
                                         &decoder, NULL, bytes + at, size - at, &instruction));) {
        at += instruction.length;
        if (instruction.meta.category == ZYDIS_CATEGORY_COND_BR)
            add_piece(module, body.start + at + instruction.raw.imm[0].value.s, pieces);
    }
    return pieces;
}
