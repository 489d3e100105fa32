#include "runtimes/hotspot/scope.h"

#include <stdlib.h>

enum {
    MAX_POINT_TABLE = 16 << 20,
    MAX_SCOPE_START = 15, /* the three numbers that are read */
};

struct point {
    int32_t pc; /* from the start of the code */
    int32_t scope;
};

bool scopes_prepare(const struct hotspot_vm *vm, struct blob *blob)
{
    struct nmethod *nmethod = &blob->nmethod;
    if (nmethod->points)
        return true;
    uint64_t size = nmethod->point_table.end - nmethod->point_table.start;
    uint64_t stride = hotspot_offset(vm, SIZE_OF_POINT);
    if (size > MAX_POINT_TABLE || stride < sizeof(struct point))
        return false;
    g_autofree uint8_t *table = process_copy(hotspot_process(vm), nmethod->point_table.start, size);
    if (!table)
        return false;

    nmethod->points = g_array_new(FALSE, FALSE, sizeof(struct point));
    for (struct cursor entries = cursor_of(table, size); entries.left >= stride;) {
        struct cursor entry = cursor_split(&entries, stride);
        struct point point;
        CURSOR_READ_AT(entry, hotspot_offset(vm, POINT_PC), &point.pc);
        CURSOR_READ_AT(entry, hotspot_offset(vm, POINT_SCOPE), &point.scope);
        if (point.scope > 0) /* the others mark the table's ends */
            g_array_append_val(nmethod->points, point);
    }
    return true;
}

static int compare_pcs(const void *left, const void *right)
{
    const struct point *one = left, *other = right;
    return (one->pc > other->pc) - (one->pc < other->pc);
}

static const struct point *find_point(const struct blob *blob, uint64_t pc)
{
    const GArray *points = blob->nmethod.points;
    struct point wanted = {(int32_t)(pc - blob->code.start)};
    if (points->len == 0 || pc < blob->code.start || pc > blob->code.end)
        return NULL;
    return bsearch(&wanted, points->data, points->len, sizeof wanted, compare_pcs);
}

bool scopes_has_point(const struct blob *blob, uint64_t pc)
{
    return find_point(blob, pc);
}

/* Reads the scope at an offset, and moves that to its caller's, which is 0 after the outermost. */
static bool read_scope(const struct hotspot_vm *vm, const struct nmethod *nmethod, uint32_t *offset,
                       struct scope *scope)
{
    uint8_t bytes[MAX_SCOPE_START];
    size_t size = process_read(hotspot_process(vm), nmethod->scopes + *offset, bytes, sizeof bytes);
    struct cursor stream = cursor_of(bytes, size);
    *offset = hotspot_number(vm, &stream);
    /* Both are stored plus one. */
    uint64_t method_index = hotspot_number(vm, &stream) - 1;
    scope->bytecode = (int32_t)(hotspot_number(vm, &stream) - 1);
    scope->method = hotspot_word(vm, nmethod->metadata + method_index * WORD_SIZE);
    return !stream.has_failed;
}

bool scopes_read(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc,
                 struct scopes *scopes)
{
    const struct point *point = find_point(blob, pc);
    struct scope *end = scopes->at + MAX_SCOPES, *outermost = end;
    if (!point)
        *--outermost = (struct scope){blob->nmethod.method, NO_BYTECODE};
    for (uint32_t offset = point ? point->scope : 0; offset;)
        if (outermost == scopes->at || !read_scope(vm, &blob->nmethod, &offset, --outermost))
            return false;
    scopes->count = end - outermost;
    memmove(scopes->at, outermost, scopes->count * sizeof *outermost);
    return scopes->at[0].method == blob->nmethod.method;
}

void scopes_keep_common(struct scopes *scopes, const struct scopes *other)
{
    size_t count = 1;
    while (count < MIN(scopes->count, other->count) &&
           scopes->at[count - 1].bytecode == other->at[count - 1].bytecode &&
           scopes->at[count].method == other->at[count].method)
        count++;
    scopes->count = count;
}

bool scopes_keep_since(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc,
                       struct scopes *scopes)
{
    const GArray *points = blob->nmethod.points;
    uint64_t previous = 0;
    for (guint i = 0; i < points->len; i++) {
        uint64_t point = blob->code.start + g_array_index(points, struct point, i).pc;
        previous = point <= pc ? point : previous;
    }
    struct scopes other;
    if (!scopes_read(vm, blob, previous, &other))
        return false;
    scopes_keep_common(scopes, &other);
    return true;
}
