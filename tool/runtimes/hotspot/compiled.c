/*
 * A compiled method that was interrupted, or that called a helper, is between its recorded points.
 * Its frame may be half built, gone, or hidden under values that it has pushed. So its instructions
 * are followed, along all paths at once, to the nearest place where the frame is certain: it has
 * its stated size at a call that has a point, and is gone at a return or a jump out of the method.
 *
 * The same search finds the nearest point, which is the best evidence of what is inlined here.
 */
#include "runtimes/hotspot/compiled.h"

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

static struct stride advance(struct search *search, struct path *path)
{
    uint64_t start = path->state.pc;
    struct stride stride = compiled_step(&search->emulator, search->blob, &path->state);
    if (stride.target)
        add_path(&search->paths, path, stride.target);
    bool leaves_loop = stride.goes_on && stride.target && stride.target < start;
    path->length += leaves_loop ? NEAR : 0;
    if (stride.goes_on)
        add_path(leaves_loop ? &search->exits : &search->paths, path, path->state.pc);
    return stride;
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
    bool has_link = false, is_certain = false, has_ended = false, is_readable = false;

    for (struct path *path; !is_certain && (path = next_path(&search)); g_free(path)) {
        if (!point.state.pc && scopes_has_point(blob, path->state.pc)) {
            point = *path;
            /* This will do for an endless loop, in which nothing else is certain. */
            has_link = link_of_later_state(&path->state, blob->frame_size, link);
        }
        struct stride stride = advance(&search, path);
        is_readable |= stride.is_readable;
        has_ended |= stride.is_certain;
        is_certain = stride.is_certain && link_of_later_state(&path->state, stride.size, link);
        if (stride.is_certain && stride.is_call && !point.state.pc)
            point = *path;
    }
    /*
     * Code that runs on for so long, or for ever, is far from both ends of its method. Nearer to
     * one, the return address might be in a register.
     */
    if (!is_certain && !has_link)
        *link = has_ended && HAS_LINK_REGISTER ? (struct link){0}
                                               : link_of_sized_frame(blob->frame_size);
    link->inferred = link->sp.offset != blob->frame_size || link->own_sp.exists;
    *next = (struct next_point){point.state.pc, point.length <= NEAR};
    if (!next->is_near)
        next->is_near = leads_to(reader, blob, next->pc, pc);
    return is_readable;
}
