#include <Zydis/Zydis.h>

#include "base/ranges.h"
#include "elf/function_pieces.h"

enum {
    MAX_PIECE = 4 << 20
};

struct decoding {
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction instruction;
    uint8_t *bytes;
    struct range range;
    uint64_t next; /* the end of `instruction` */
};

static void clear_decoding(struct decoding *self)
{
    g_free(self->bytes);
}
typedef struct decoding Decoding;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decoding, clear_decoding)

static struct decoding start_decoding(struct module *module, struct range range)
{
    size_t size = MIN(range.end - range.start, MAX_PIECE);
    struct decoding self = {.bytes = g_malloc(size), .range = range, .next = range.start};
    self.range.end = range.start + module->ops->read(module, range.start, self.bytes, size);
    ZydisDecoderInit(&self.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return self;
}

static bool decode_next(struct decoding *self)
{
    if (self->next >= self->range.end ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
            &self->decoder, &self->context, self->bytes + (self->next - self->range.start),
            self->range.end - self->next, &self->instruction)))
        return false;
    self->next += self->instruction.length;
    return true;
}

/* Of a direct branch, jump or call; otherwise 0. */
static uint64_t target_of(const struct decoding *self)
{
    return self->instruction.raw.imm[0].is_relative
               ? self->next + self->instruction.raw.imm[0].value.s
               : 0;
}

static bool writes_beyond_stack(const struct decoding *self, int64_t *offset)
{
    ZydisDecodedOperand first;
    if (self->instruction.operand_count_visible == 0 ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&self->decoder, &self->context, &self->instruction,
                                                 &first, 1)) ||
        first.type != ZYDIS_OPERAND_TYPE_MEMORY ||
        !(first.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return false;
    *offset = first.mem.disp.value;
    return first.mem.base != ZYDIS_REGISTER_RSP;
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
    g_auto(Decoding) body = start_decoding(module, g_array_index(pieces, struct range, 0));
    while (decode_next(&body))
        if (body.instruction.meta.category == ZYDIS_CATEGORY_COND_BR)
            add_piece(module, target_of(&body), pieces);
    return pieces;
}

struct range function_opening(struct module *module, uint64_t entry, GArray *pieces, int64_t field)
{
    const struct range *body = ranges_find(pieces, entry);
    if (!body)
        return (struct range){0};
    uint64_t any_store = 0, store = 0;
    g_auto(Decoding) prologue = start_decoding(module, (struct range){entry, body->end});
    while (decode_next(&prologue) &&
           prologue.instruction.meta.category != ZYDIS_CATEGORY_UNCOND_BR) {
        int64_t offset;
        if (!writes_beyond_stack(&prologue, &offset))
            continue;
        any_store = any_store ?: prologue.next;
        if (offset == field && !store)
            store = prologue.next;
    }
    struct range opening = {store ?: any_store ?: prologue.next, prologue.next};
    for (guint i = 0; i < pieces->len; i++) {
        g_auto(Decoding) piece = start_decoding(module, g_array_index(pieces, struct range, i));
        while (decode_next(&piece))
            if (target_of(&piece) >= opening.start)
                opening.end = MIN(opening.end, target_of(&piece));
    }
    return opening;
}
