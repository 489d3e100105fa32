#include "runtimes/hotspot/pieces.h"

#include "base/ranges.h"

enum {
    MAX_PIECES = 8192,
    CODE_ALIGNMENT = 32,
    LAST_WITH_NUMBERED_ROUTINES = 8,
};

/* The start of a StubCodeDesc. The JVM does not describe it, and only its symbols lead there. */
struct routine {
    uint64_t older, group, name;
    uint64_t words[3]; /* its bounds, which in Java 8 follow a serial number */
};

static void clear_piece(void *piece)
{
    g_free(((struct piece *)piece)->name);
}

void pieces_init(struct pieces *pieces, const struct hotspot_vm *vm)
{
    *pieces = (struct pieces){vm, g_array_new(FALSE, FALSE, sizeof(struct piece))};
    g_array_set_clear_func(pieces->known, clear_piece);
}

void pieces_clear(struct pieces *pieces)
{
    g_array_unref(pieces->known);
}

/* The routine X is "Stub Generator X_stub" in 26, and "X_stub (stub gen)" since. */
static char *make_plain(char *name)
{
    static const char before[] = "Stub Generator ", after[] = "_stub (stub gen)";
    if (!name)
        return NULL;
    size_t length = strlen(name);
    if (g_str_has_suffix(name, after)) {
        name[length - strlen(after)] = '\0';
    } else if (g_str_has_prefix(name, before) && g_str_has_suffix(name, "_stub")) {
        name[length - strlen("_stub")] = '\0';
        memmove(name, name + strlen(before), strlen(name + strlen(before)) + 1);
    }
    return name;
}

static bool add(struct pieces *pieces, struct range code, uint64_t name)
{
    bool is_sound = code.start < code.end && pieces->known->len < MAX_PIECES;
    struct piece piece = {code, is_sound ? make_plain(hotspot_string(pieces->vm, name)) : NULL};
    if (piece.name)
        g_array_append_val(pieces->known, piece);
    return piece.name;
}

static void read_codelets(struct pieces *pieces)
{
    const struct hotspot_vm *vm = pieces->vm;
    uint64_t queue = hotspot_read(vm, 0, VM_INTERPRETER);
    uint64_t first = hotspot_read(vm, queue, QUEUE_BUFFER);
    uint64_t end = first + hotspot_read(vm, queue, QUEUE_END);

    for (uint64_t at = MAX(first, pieces->last_codelet); at < end; at = pieces->last_codelet) {
        uint64_t header_end = at + hotspot_offset(vm, SIZE_OF_CODELET);
        struct range code = {header_end + -header_end % CODE_ALIGNMENT,
                             at + hotspot_read(vm, at, CODELET_SIZE)};
        if (code.end > end || !add(pieces, code, hotspot_read(vm, at, CODELET_NAME)))
            return;
        pieces->last_codelet = code.end;
    }
}

/* A routine has no end while it is being generated, and is then left for the next time. */
static void read_routines(struct pieces *pieces)
{
    const struct hotspot_vm *vm = pieces->vm;
    uint64_t at = hotspot_word(vm, source_symbol(vm->source, "_ZN12StubCodeDesc5_listE"));
    uint64_t newest = 0;
    struct routine routine;
    const uint64_t *bounds = routine.words + (vm->version <= LAST_WITH_NUMBERED_ROUTINES);
    for (int i = 0; i < MAX_PIECES && at != pieces->last_routine &&
                    PROCESS_READ(hotspot_process(vm), at, &routine);
         i++, at = routine.older)
        if (add(pieces, (struct range){bounds[0], bounds[1]}, routine.name) && !newest)
            newest = at;
    if (newest)
        pieces->last_routine = newest;
}

const struct piece *pieces_find(struct pieces *pieces, uint64_t address)
{
    if (!ranges_find(pieces->known, address)) {
        guint count = pieces->known->len;
        read_codelets(pieces);
        read_routines(pieces);
        if (pieces->known->len != count)
            ranges_sort(pieces->known);
    }
    return ranges_find(pieces->known, address);
}
