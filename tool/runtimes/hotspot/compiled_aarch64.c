/*
 * A compiled method that was interrupted, or that called a helper, is between its recorded points.
 * So its instructions are followed, along all paths at once, to the nearest place where the frame
 * is certain: it has its stated size at a call that has a point, and is gone at a return or a jump
 * out of the method. The same search finds the nearest point.
 */
#include "arch/aarch64/emulate.h"
#include "runtimes/hotspot/link.h"
#include "runtimes/hotspot/scope.h"

enum {
    MAX_STEPS = 1500,
    NEAR = 24,
    UNCERTAIN = -1,
};

struct path {
    struct machine_state state;
    unsigned length; /* in instructions, but nothing beyond a loop is near */
};

struct search {
    const struct code_reader *reader;
    const struct blob *blob;
    GHashTable *visited;
    GQueue paths;
    GQueue exits; /* from loops, which are taken far less often than the way round */
};

static void add_path(GQueue *queue, const struct path *path, uint64_t pc)
{
    struct path *next = g_memdup2(path, sizeof *path);
    next->state.pc = pc;
    next->length++;
    g_queue_push_tail(queue, next);
}

static void search_init(struct search *search, const struct code_reader *reader,
                        const struct blob *blob, uint64_t pc)
{
    *search = (struct search){reader, blob, g_hash_table_new(NULL, NULL)};
    struct path first = {machine_at(pc)};
    g_queue_push_tail(&search->paths, g_memdup2(&first, sizeof first));
}

static void search_clear(struct search *search)
{
    g_hash_table_unref(search->visited);
    g_queue_clear_full(&search->paths, g_free);
    g_queue_clear_full(&search->exits, g_free);
}

typedef struct search Search;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static struct path *next_path(struct search *search)
{
    while (g_hash_table_size(search->visited) < MAX_STEPS) {
        struct path *path =
            g_queue_pop_head(search->paths.length ? &search->paths : &search->exits);
        if (!path || (range_holds(search->blob->code, path->state.pc) &&
                      g_hash_table_add(search->visited, GSIZE_TO_POINTER(path->state.pc))))
            return path;
        g_free(path);
    }
    return NULL;
}

/* Takes one step. Returns the size of the frame if the path ends where that is certain. */
static int32_t advance(struct search *search, struct path *path)
{
    uint64_t start = path->state.pc;
    struct instruction one = instruction_at(search->reader, start);
    machine_apply(&path->state, &one);
    uint64_t next = path->state.pc;
    if (one.operation == OP_RETURN ||
        (one.operation == OP_JUMP && !range_holds(search->blob->code, one.target)))
        return 0;
    if (one.operation == OP_CALL && scopes_has_point(search->blob, next))
        return search->blob->frame_size;
    if (one.operation == OP_JUMP || one.operation == OP_BRANCH)
        add_path(&search->paths, path, one.target);
    bool leaves_loop = one.operation == OP_BRANCH && one.target < start;
    path->length += leaves_loop ? NEAR : 0;
    if (!instruction_ends_run(&one))
        add_path(leaves_loop ? &search->exits : &search->paths, path, next);
    return UNCERTAIN;
}

/* Where the value is now that a register will have, or that a frame of some size will keep. */
static struct spot locate(const struct machine_state *state, uint8_t number, int32_t size,
                          int32_t slot)
{
    struct value value = size > 0 ? machine_load(state, (struct value){REGISTER_SP, .offset = slot})
                                  : state->registers[number];
    if (value_equal(value, (struct value){number}))
        return (struct spot){true, false, number, 0};
    bool is_saved = slot >= 0 && value_equal(value, (struct value){REGISTER_SP, true, slot});
    return (struct spot){is_saved, true, REGISTER_SP, slot};
}

/* The link now, from a later state in which the frame has this size. */
static bool link_of_later_state(const struct machine_state *state, int32_t size, struct link *link)
{
    struct value sp = state->registers[REGISTER_SP];
    int32_t end = sp.offset + size;
    struct link found = {locate(state, REGISTER_LINK, size, end - WORD_SIZE),
                         {true, false, REGISTER_SP, end},
                         locate(state, REGISTER_FP, size, end - 2 * WORD_SIZE)};
    if (!value_is_from(sp, REGISTER_SP) || end < 0 || !found.pc.exists)
        return false;
    *link = found;
    return true;
}

static bool leads_to(const struct code_reader *reader, const struct blob *blob, uint64_t point,
                     uint64_t pc)
{
    g_auto(Search) search;
    search_init(&search, reader, blob, point);
    for (;;) {
        g_autofree struct path *path = next_path(&search);
        if (!path || path->state.pc == pc)
            return path;
        if (path->length == 0 || !scopes_has_point(blob, path->state.pc))
            advance(&search, path);
    }
}

bool link_of_compiled_code(const struct code_reader *reader, const struct blob *blob, uint64_t pc,
                           struct link *link, struct next_point *next)
{
    g_auto(Search) search;
    search_init(&search, reader, blob, pc);
    struct path point = {0};
    bool has_link = false, is_certain = false, has_ended = false;

    for (struct path *path; !is_certain && (path = next_path(&search)); g_free(path)) {
        if (!point.state.pc && scopes_has_point(blob, path->state.pc)) {
            point = *path;
            /* This will do for an endless loop, in which nothing else is certain. */
            has_link = link_of_later_state(&path->state, blob->frame_size, link);
        }
        int32_t size = advance(&search, path);
        has_ended |= size != UNCERTAIN;
        is_certain = size != UNCERTAIN && link_of_later_state(&path->state, size, link);
        if (size > 0 && !point.state.pc)
            point = *path;
    }
    /* Code that runs on for so long, or for ever, is far from both ends of its method. */
    if (!is_certain && !has_link)
        *link = has_ended ? (struct link){0} : link_of_sized_frame(blob->frame_size);
    link->inferred = link->sp.offset != blob->frame_size;
    *next = (struct next_point){point.state.pc, point.length <= NEAR};
    if (!next->is_near)
        next->is_near = leads_to(reader, blob, next->pc, pc);
    return instruction_word(reader, pc) != 0;
}
