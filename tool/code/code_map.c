/*
 * A walk uses cached sites, and then their code is checked against the sample's moment.
 *
 * While a thread stands still, the code on its stack cannot go away. If a witness has changed, the
 * cache was stale, so it is brought up to date and the walk is made again.
 *
 * A copied stack is unwound some milliseconds late. Its code counts only if it was seen both before
 * and after the sample. Even so, two functions that take turns at one address could fool both
 * sightings; so the code must also have outlasted enough polls to make that unlikely. Polls can
 * fall into step with such turns, so code that has come and gone before must outlast far more.
 * Where that is not so, the stack is cut and labelled, unless the witnesses were copied with it
 * (see lineup.c).
 */
#include "code/code_map.h"

#include <elf.h>

#include "code/code_batch.h"

#define REREAD_INTERVAL SECOND

enum {
    MAX_WALKS = 4,
    PREPARATION_POLL_MICROSECONDS = 200,
    BEYOND_FIRST_FRAME = 64,
};

struct code_map *code_map_new(struct process process, struct files *files,
                              const struct source_type *const *sources)
{
    struct code_map *map = g_new0(struct code_map, 1);
    layout_init(&map->layout, process, sites_new(&code_oracle, &map->layout), files, sources);
    lineup_init(&map->lineup);
    return map;
}

void code_map_free(struct code_map *map)
{
    lineup_clear(&map->lineup);
    layout_clear(&map->layout);
    sites_free(map->layout.space.sites);
    g_free(map);
}

void code_map_prepare(struct code_map *map)
{
    layout_read(&map->layout, 0);
    source_set_poll(&map->layout.sources);
    for (int poll = 0; map->layout.sources.has_generated_code && poll < POLLS_TO_SETTLE; poll++) {
        g_usleep(PREPARATION_POLL_MICROSECONDS);
        source_set_poll(&map->layout.sources);
    }
    source_set_advance(&map->layout.sources, clock_now());
}

bool code_map_is_outdated(struct code_map *map, pid_t tid)
{
    struct process *process = &map->layout.space.process;
    process->tid = tid;
    if (!map->mark_address) {
        map->mark_address = process_auxiliary(process, AT_RANDOM);
        if (!PROCESS_READ(process, map->mark_address, &map->mark))
            map->mark_address = 0;
        return false;
    }
    uint8_t mark[sizeof map->mark];
    return !PROCESS_READ(process, map->mark_address, &mark) ||
           memcmp(mark, map->mark, sizeof mark) != 0;
}

static void retire(struct layout *layout, struct code *code)
{
    if (code->tenure == TENURE_UNANNOUNCED) {
        struct range range = g_array_index(code->ranges, struct range, 0);
        sites_forget(layout->space.sites, range.start, range.end);
        layout->space.has_lost_code = true;
    }
    layer_remove(code);
}

static bool is_settled(const struct space *space, const struct code *code, uint64_t time)
{
    if (code->tenure == TENURE_PERMANENT ||
        (code->tenure == TENURE_UNANNOUNCED && !space->has_lost_code))
        return true;
    bool is_dated = code->tenure == TENURE_MAPPED || code->tenure == TENURE_ANNOUNCED;
    return code->first_seen <= time && (is_dated || code_has_settled(code, space));
}

static bool is_in_doubt(const struct code *code, const struct snapshot *snapshot)
{
    /* Whoever copies stacks also hears of each new mapping, in order. */
    return code->tenure != TENURE_PERMANENT &&
           (code->tenure != TENURE_MAPPED || snapshot_is_live(snapshot)) &&
           code->last_seen < snapshot->time;
}

static void check_doubtful_code(const struct layout *layout, const struct snapshot *snapshot,
                                const struct walk *walk)
{
    struct code_batch batch;
    code_batch_begin(&batch, &layout->space.process);
    const struct code *last = NULL;
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (site->named && site->named != last && is_in_doubt(site->named, snapshot))
            code_batch_add(&batch, site->named);
        last = site->named;
    }
    code_batch_check(&batch);
}

static bool was_there(struct layout *layout, struct code *code, const struct snapshot *snapshot,
                      bool *settled)
{
    if (is_in_doubt(code, snapshot) && !code_is_unchanged(code, &layout->space.process)) {
        retire(layout, code);
        return false;
    }
    bool has_settled = is_settled(&layout->space, code, snapshot->time);
    *settled &= has_settled || code->tenure == TENURE_MAPPED;
    return snapshot_is_live(snapshot) || has_settled;
}

/* Cuts the walk at the first frame whose code may have been another's. False if it had to. */
static bool confirm(struct layout *layout, const struct snapshot *snapshot, struct walk *walk,
                    bool *settled)
{
    const struct code *confirmed = NULL;
    size_t depth = walk->depth;
    check_doubtful_code(layout, snapshot, walk);
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (!site->named) /* a runtime's walker has vouched for it */
            continue;
        bool is_good =
            site->site.key != SITE_FORGOTTEN &&
            (site->named == confirmed || was_there(layout, site->named, snapshot, settled)) &&
            (site->described == site->named ||
             was_there(layout, site->described, snapshot, settled));
        confirmed = site->named;
        if (!is_good)
            depth = MIN(depth, i);
    }
    if (depth == walk->depth)
        return true;
    walk->depth = depth;
    walk->outcome = OUTCOME_CODE_CHANGED;
    return false;
}

/* Walks a copy again, with the code that its own moment's witnesses name. */
static void reconsider(struct code_map *map, const struct snapshot *snapshot, struct walk *walk,
                       size_t uncut_depth)
{
    struct layout *layout = &map->layout;
    lineup_enrol(&map->lineup, walk->frames + walk->depth, uncut_depth - walk->depth,
                 snapshot->time);
    if (!lineup_recall(&map->lineup, snapshot, &layout->recalled))
        return;
    bool settled = true;
    walk_stack(layout->space.sites, snapshot, walk);
    confirm(layout, snapshot, walk, &settled);
    lineup_dismiss(&layout->recalled, walk);
}

void code_map_walk(struct code_map *map, const struct snapshot *snapshot, struct walk *walk)
{
    struct layout *layout = &map->layout;
    bool is_live = snapshot_is_live(snapshot);
    layout->space.process.tid = snapshot->tid;
    /* For the library that replaces another with the same headers and no build id. */
    if (is_live && snapshot->time > layout->read_at + REREAD_INTERVAL)
        layout_refresh(layout);
    /* However late a copy is unwound, an interpreter that was mapped before it must be known. */
    if (snapshot->time >= map->polled_at || source_set_has_new_library(&layout->sources)) {
        map->polled_at = clock_now();
        source_set_poll(&layout->sources);
    }
    source_set_advance(&layout->sources, is_live ? clock_now() : snapshot->time);

    lineup_expire(&map->lineup, snapshot->time);
    g_ptr_array_set_size(layout->space.woven, 0);
    uint64_t *stack_end = &map->stack_ends[(unsigned)snapshot->tid % G_N_ELEMENTS(map->stack_ends)];
    snapshot->stack->likely_end = *stack_end;
    bool settled = true;
    for (int walks = 0; walks < (is_live ? MAX_WALKS : 1); walks++) {
        walk_stack(layout->space.sites, snapshot, walk);
        size_t depth = walk->depth;
        if (confirm(layout, snapshot, walk, &settled))
            break;
        if (snapshot->stack->excerpts)
            reconsider(map, snapshot, walk, depth);
    }
    if (walk->outcome == OUTCOME_OK && walk->depth > 0)
        *stack_end = walk->frames[walk->depth - 1].sp + BEYOND_FIRST_FRAME;
    walk->needs_pause |= is_live && !settled;
    source_set_weave(&layout->sources, snapshot, walk);
}
