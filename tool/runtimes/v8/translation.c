/*
 * A translation is a list of operations: one to begin, then one for each frame and each of its
 * values. It may name an earlier list, and say that its next few operations are as they are there
 * (deoptimizer/frame-translation-builder.cc).
 */
#include "runtimes/v8/translation.h"

enum {
    LAST_INTERPRETED_FRAME = 1, /* the opcodes start with those */
    LAST_JAVASCRIPT_FRAME = 3,
    MAX_OPERANDS = 9,
    MAX_OPERATIONS = 1 << 16,
};

struct operation {
    unsigned opcode;
    uint64_t operands[MAX_OPERANDS];
};

struct translation {
    const char *operand_counts;
    unsigned match; /* the last opcode. Higher bytes stand for it, with an operand. */
    struct cursor own, earlier;
    uint64_t matches; /* operations still to be taken from the earlier list */
    uint64_t lag;     /* those that it must skip first */
};

static struct operation read_operation(const struct translation *self, struct cursor *list)
{
    struct operation operation = {cursor_u8(list)};
    if (operation.opcode > self->match)
        return (struct operation){self->match, {operation.opcode - self->match - 1}};
    for (int i = 0; i < self->operand_counts[operation.opcode] - '0'; i++)
        operation.operands[i] = cursor_varint(list);
    return operation;
}

static struct operation next_operation(struct translation *self)
{
    if (self->matches == 0) {
        struct operation operation = read_operation(self, &self->own);
        if (operation.opcode != self->match) {
            self->lag++;
            return operation;
        }
        self->matches = operation.operands[0];
    }
    for (; self->lag > 0; self->lag--)
        read_operation(self, &self->earlier);
    self->matches--;
    return read_operation(self, &self->earlier);
}

/* A signed operand has its sign in the lowest bit. Only the function's entry is negative. */
static uint32_t not_below_zero(uint64_t operand)
{
    return operand & 1 ? 0 : operand >> 1;
}

bool v8_translate(const struct v8_release *release, struct cursor translations, uint32_t start,
                  GArray *frames)
{
    struct translation self = {release->operand_counts, strlen(release->operand_counts) - 1,
                               cursor_after(translations, start)};
    struct operation begin = next_operation(&self);
    self.earlier = cursor_after(translations, start - begin.operands[0]);
    g_array_set_size(frames, 0);
    uint32_t missing = not_below_zero(begin.operands[2]);
    for (int count = 0; missing > 0; count++) {
        struct operation operation = next_operation(&self);
        if (self.own.has_failed || self.earlier.has_failed || count == MAX_OPERATIONS)
            return false;
        missing -= operation.opcode <= LAST_JAVASCRIPT_FRAME;
        if (operation.opcode <= LAST_INTERPRETED_FRAME)
            g_array_append_val(
                frames, ((struct v8_translated_frame){not_below_zero(operation.operands[1]),
                                                      not_below_zero(operation.operands[0])}));
    }
    return frames->len > 0;
}
