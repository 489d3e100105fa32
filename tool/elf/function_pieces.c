#include "elf/function_pieces.h"

#include "arch/outline.h"
#include "base/ranges.h"

enum {
    MAX_PIECE = 4 << 20
};

struct decoding {
    uint8_t *bytes;
    struct range range;
    struct outline one;
    const uint8_t *at; /* the bytes of that one, and all after it */
    size_t left;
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
    struct decoding self = {g_malloc(size), range, {range.start}};
    self.range.end = range.start + module->ops->read(module, range.start, self.bytes, size);
    return self;
}

static bool decode_next(struct decoding *self)
{
    uint64_t pc = self->one.end;
    if (pc >= self->range.end)
        return false;
    self->at = self->bytes + (pc - self->range.start);
    self->left = self->range.end - pc;
    return outline_decode(self->at, self->left, pc, &self->one);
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
        if (body.one.is_branch)
            add_piece(module, body.one.target, pieces);
    return pieces;
}

struct range function_opening(struct module *module, uint64_t entry, GArray *pieces, int64_t field)
{
    const struct range *body = ranges_find(pieces, entry);
    if (!body)
        return (struct range){0};
    uint64_t any_store = 0, store = 0;
    g_auto(Decoding) prologue = start_decoding(module, (struct range){entry, body->end});
    while (decode_next(&prologue) && !prologue.one.ends_run) {
        bool is_to_field;
        if (!outline_stores(prologue.at, prologue.left, field, &is_to_field))
            continue;
        any_store = any_store ?: prologue.one.end;
        if (is_to_field && !store)
            store = prologue.one.end;
    }
    struct range opening = {store ?: any_store ?: prologue.one.end, prologue.one.end};
    for (guint i = 0; i < pieces->len; i++) {
        g_auto(Decoding) piece = start_decoding(module, g_array_index(pieces, struct range, i));
        while (decode_next(&piece))
            if (piece.one.target >= opening.start)
                opening.end = MIN(opening.end, piece.one.target);
    }
    return opening;
}
