/*
 * A walk uses cached sites, and then their code is checked against the sample's moment.
 *
 * While a thread stands still, the code on its stack cannot go away. If a fingerprint has changed,
 * the cache was stale, so it is brought up to date and the walk is made again.
 *
 * A copied stack is unwound some milliseconds late. Its code counts only if it was seen both before
 * and after the sample. Even so, two functions that take turns at one address could fool both
 * checks; so the code must also have outlasted enough polls to make that unlikely. Polls can
 * fall into step with such turns, so code that has come and gone before must outlast far more.
 * Where that is not so, the stack is cut and labelled, unless the fingerprints were copied with it
 * (see code_versions.c).
 */
#include "code/code_map.h"

#include <elf.h>

#include "code/fingerprint_batch.h"

#define REREAD_INTERVAL SECOND

enum {
    MAX_WALKS = 4,
    PREPARATION_POLL_MICROSECONDS = 200,
    BEYOND_FIRST_FRAME = 64,
};

struct code_map *code_map_new(struct process process, struct mapped_files *files,
                              const struct source_type *const *sources)
{
    struct code_map *map = g_new0(struct code_map, 1);
    address_space_init(&map->space, process, sites_new(&code_resolver, &map->space), files,
                       sources);
    code_versions_init(&map->versions);
    return map;
}

void code_map_free(struct code_map *map)
{
    code_versions_clear(&map->versions);
    address_space_clear(&map->space);
    sites_free(map->space.context.sites);
    g_free(map);
}

void code_map_prepare(struct code_map *map)
{
    address_space_read(&map->space, 0);
    source_set_poll(&map->space.sources);
    for (int poll = 0; map->space.sources.has_generated_code && poll < POLLS_TO_SETTLE; poll++) {
        g_usleep(PREPARATION_POLL_MICROSECONDS);
        source_set_poll(&map->space.sources);
    }
    source_set_advance(&map->space.sources, clock_now());
}

bool code_map_is_outdated(struct code_map *map, pid_t tid)
{
    struct process *process = &map->space.context.process;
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

static void retire(struct address_space *space, struct code *code)
{
    if (code->lifetime == LIFETIME_UNANNOUNCED) {
        struct range range = g_array_index(code->ranges, struct range, 0);
        sites_forget(space->context.sites, range.start, range.end);
        space->context.has_lost_code = true;
    }
    range_map_remove(code);
}

static bool is_settled(const struct process_context *context, const struct code *code,
                       uint64_t time)
{
    if (code->lifetime == LIFETIME_PERMANENT ||
        (code->lifetime == LIFETIME_UNANNOUNCED && !context->has_lost_code))
        return true;
    bool is_dated = code->lifetime == LIFETIME_MAPPED || code->lifetime == LIFETIME_ANNOUNCED;
    return code->first_seen <= time && (is_dated || code_has_settled(code, context));
}

static bool is_in_doubt(const struct code *code, const struct snapshot *snapshot)
{
    /* Whoever copies stacks also hears of each new mapping, in order. */
    return code->lifetime != LIFETIME_PERMANENT &&
           (code->lifetime != LIFETIME_MAPPED || snapshot_is_live(snapshot)) &&
           code->last_seen < snapshot->time;
}

static void check_doubtful_code(const struct address_space *space, const struct snapshot *snapshot,
                                const struct walk *walk)
{
    struct fingerprint_batch batch;
    fingerprint_batch_begin(&batch, &space->context.process);
    const struct code *last = NULL;
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (site->named && site->named != last && is_in_doubt(site->named, snapshot))
            fingerprint_batch_add(&batch, site->named);
        last = site->named;
    }
    fingerprint_batch_check(&batch);
}

static bool was_there(struct address_space *space, struct code *code,
                      const struct snapshot *snapshot, bool *settled)
{
    if (is_in_doubt(code, snapshot) && !code_is_unchanged(code, &space->context.process)) {
        retire(space, code);
        return false;
    }
    bool has_settled = is_settled(&space->context, code, snapshot->time);
    *settled &= has_settled || code->lifetime == LIFETIME_MAPPED;
    return snapshot_is_live(snapshot) || has_settled;
}

/* Cuts the walk at the first frame whose code may have been another's. False if it had to. */
static bool confirm(struct address_space *space, const struct snapshot *snapshot, struct walk *walk,
                    bool *settled)
{
    const struct code *confirmed = NULL;
    size_t depth = walk->depth;
    check_doubtful_code(space, snapshot, walk);
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (!site->named) /* a runtime's walker has vouched for it */
            continue;
        bool is_good =
            site->site.key != SITE_FORGOTTEN &&
            (site->named == confirmed || was_there(space, site->named, snapshot, settled)) &&
            (site->described == site->named ||
             was_there(space, site->described, snapshot, settled));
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

/* Walks a copy again, with the code that its own moment's fingerprints name. */
static void reconsider(struct code_map *map, const struct snapshot *snapshot, struct walk *walk,
                       size_t uncut_depth)
{
    struct address_space *space = &map->space;
    code_versions_add(&map->versions, walk->frames + walk->depth, uncut_depth - walk->depth,
                      snapshot->time);
    if (!code_versions_match(&map->versions, snapshot, &space->matched))
        return;
    bool settled = true;
    walk_stack(space->context.sites, snapshot, walk);
    confirm(space, snapshot, walk, &settled);
    code_versions_unload(&space->matched, walk);
}

void code_map_walk(struct code_map *map, const struct snapshot *snapshot, struct walk *walk)
{
    struct address_space *space = &map->space;
    bool is_live = snapshot_is_live(snapshot);
    space->context.process.tid = snapshot->tid;
    /* For the library that replaces another with the same headers and no build id. */
    if (is_live && snapshot->time > space->read_at + REREAD_INTERVAL)
        address_space_refresh(space);
    /* However late a copy is unwound, an interpreter that was mapped before it must be known. */
    if (snapshot->time >= map->polled_at || source_set_has_new_library(&space->sources)) {
        map->polled_at = clock_now();
        source_set_poll(&space->sources);
    }
    source_set_advance(&space->sources, is_live ? clock_now() : snapshot->time);

    code_versions_expire(&map->versions, snapshot->time);
    process_context_end_walk(&space->context);
    uint64_t *stack_end = &map->stack_ends[(unsigned)snapshot->tid % G_N_ELEMENTS(map->stack_ends)];
    snapshot->stack->likely_end = *stack_end;
    bool settled = true;
    for (int walks = 0; walks < (is_live ? MAX_WALKS : 1); walks++) {
        walk_stack(space->context.sites, snapshot, walk);
        size_t depth = walk->depth;
        if (confirm(space, snapshot, walk, &settled))
            break;
        if (snapshot->stack->excerpts)
            reconsider(map, snapshot, walk, depth);
    }
    if (walk->outcome == OUTCOME_OK && walk->depth > 0)
        *stack_end = walk->frames[walk->depth - 1].sp + BEYOND_FIRST_FRAME;
    walk->needs_pause |= is_live && !settled;
    source_set_weave(&space->sources, snapshot, walk);
}
