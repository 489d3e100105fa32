/*
 * A compiled method that was interrupted, or that called a helper, is between its recorded points.
 * Its frame may be half built, gone, or hidden under values that it has pushed. So its instructions
 * are followed, along all paths at once, to the nearest place where the frame is certain: it has
 * its stated size at a call that has a point, and is gone at a return or a jump out of the method.
 *
 * The same search finds the nearest point, which is the best evidence of what is inlined here.
 */
#include "arch/x86_64/emulate.h"
#include "runtimes/hotspot/link.h"
#include "runtimes/hotspot/scope.h"

enum {
    MAX_STEPS = 1500,
    NEAR = 24,
};

struct path {
    struct machine_state state;
    unsigned length; /* in instructions, but nothing beyond a loop is near */
};

struct search {
    struct emulator emulator;
    const struct blob *blob;
    GHashTable *visited;
    GQueue paths;
    GQueue exits; /* from loops, which are taken far less often than the way round */
};

static void search_init(struct search *search, const struct code_reader *reader,
                        const struct blob *blob, uint64_t pc)
{
    *search = (struct search){.blob = blob, .visited = g_hash_table_new(NULL, NULL)};
    emulator_init(&search->emulator, reader);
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

static void add_path(GQueue *queue, const struct path *path, uint64_t pc)
{
    struct path *next = g_memdup2(path, sizeof *path);
    next->state.pc = pc;
    next->length++;
    g_queue_push_tail(queue, next);
}

/* Takes one step. Returns the size of the frame if the path ends there, and otherwise 0. */
static int32_t advance(struct search *search, struct path *path, enum flow *flow)
{
    uint64_t start = path->state.pc, target = start;
    *flow = emulate(&search->emulator, &path->state, &target);
    uint64_t next = path->state.pc;
    if (next == start) /* unreadable */
        return 0;
    if (*flow == FLOW_RETURN || (*flow == FLOW_JUMP && !range_holds(search->blob->code, target)))
        return WORD_SIZE;
    if (*flow == FLOW_LOST || (*flow == FLOW_CALL && scopes_has_point(search->blob, next)))
        return search->blob->frame_size;
    if (*flow == FLOW_JUMP || *flow == FLOW_BRANCH)
        add_path(&search->paths, path, target);
    bool leaves_loop = *flow == FLOW_BRANCH && target < start;
    path->length += leaves_loop ? NEAR : 0;
    if (*flow != FLOW_JUMP)
        add_path(leaves_loop ? &search->exits : &search->paths, path, next);
    return 0;
}

/* The link now, from a later state in which the frame has this size. */
static bool link_of_later_state(const struct machine_state *state, int32_t size, struct link *link)
{
    struct value sp = state->registers[X86_RSP], fp = state->registers[X86_RBP];
    int32_t end = sp.offset + size;
    if (sp.symbol >= GENERAL_REGISTERS || end < WORD_SIZE)
        return false;
    struct value slot = sp;
    slot.offset = end - 2 * WORD_SIZE;
    const struct slot *saved = machine_slot_at(state, slot);
    bool is_in_register = size > WORD_SIZE
                              ? saved && value_equal(saved->content, (struct value){X86_RBP})
                              : value_equal(fp, (struct value){X86_RBP});
    if (!is_in_register && end < 2 * WORD_SIZE)
        return false;

    *link = link_of_sized_frame(end);
    if (is_in_register)
        link->fp = (struct spot){true, false, X86_RBP, 0};
    /* Some intrinsics move the stack pointer by a variable amount, and keep the old one. */
    if (!value_is_from(sp, X86_RSP))
        link->own_sp = (struct spot){true, sp.loaded, sp.symbol, sp.place};
    return true;
}

static bool leads_to(const struct code_reader *reader, const struct blob *blob, uint64_t point,
                     uint64_t pc)
{
    g_auto(Search) search;
    search_init(&search, reader, blob, point);
    for (;;) {
        g_autofree struct path *path = next_path(&search);
        enum flow flow;
        if (!path || path->state.pc == pc)
            return path;
        if (path->length == 0 || !scopes_has_point(blob, path->state.pc))
            advance(&search, path, &flow);
    }
}

bool link_of_compiled_code(const struct code_reader *reader, const struct blob *blob, uint64_t pc,
                           struct link *link, struct next_point *next)
{
    g_auto(Search) search;
    search_init(&search, reader, blob, pc);
    struct path point = {0};
    bool has_link = false, is_certain = false;

    for (struct path *path; !is_certain && (path = next_path(&search)); g_free(path)) {
        if (!point.state.pc && scopes_has_point(blob, path->state.pc)) {
            point = *path;
            /* This will do for an endless loop, in which nothing else is certain. */
            has_link = link_of_later_state(&path->state, blob->frame_size, link);
        }
        enum flow flow;
        int32_t size = advance(&search, path, &flow);
        is_certain = size && link_of_later_state(&path->state, size, link);
        if (size && flow == FLOW_CALL && !point.state.pc)
            point = *path;
    }
    /* Code that runs on for so long, or for ever, is far from both ends of its method. */
    if (!is_certain && !has_link)
        *link = link_of_sized_frame(blob->frame_size);
    link->inferred = link->sp.offset != blob->frame_size || link->own_sp.exists;
    *next = (struct next_point){point.state.pc, point.length <= NEAR};
    if (!next->is_near)
        next->is_near = leads_to(reader, blob, next->pc, pc);
    return search.emulator.highest > pc;
}
