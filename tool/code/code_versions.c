/*
 * A JIT may replace a function many times between a sample and its unwinding, so what is in the
 * process by then says nothing. But an engine can copy a function's fingerprints at the sample
 * itself, if it is told in advance where they are. Code that has cost a walk its callers therefore
 * becomes a version: it is kept after it has gone, and its fingerprints are asked for. When another
 * walk is cut, it is made again with the versions whose fingerprints all held at its moment.
 *
 * A JIT that replaces code tends to reuse the same buffers, so the fingerprints of one function
 * often serve for its successor, from the first sample on.
 *
 * Only registered code qualifies, since its fingerprints include the very bytes from which its name
 * and its table were read. The same instructions alone could belong to another name.
 */
#include "code/code_versions.h"

#include "base/clock.h"

#define SUSPICION_TIME (2 * SECOND)

enum {
    MAX_VERSIONS = 16
};

struct version {
    struct code *code;
    uint64_t needed_at;
};

static void clear_version(void *version)
{
    code_unref(((struct version *)version)->code);
}

void code_versions_init(struct code_versions *versions)
{
    *versions = (struct code_versions){g_array_new(FALSE, FALSE, sizeof(struct version)),
                                       g_array_new(FALSE, FALSE, sizeof(struct range))};
    g_array_set_clear_func(versions->known, clear_version);
}

void code_versions_clear(struct code_versions *versions)
{
    g_array_unref(versions->known);
    g_array_unref(versions->wanted);
}

static struct version *version_at(const struct code_versions *versions, guint index)
{
    return &g_array_index(versions->known, struct version, index);
}

static void want(GArray *wanted, struct range range)
{
    for (guint i = 0; i < wanted->len; i++) {
        struct range other = g_array_index(wanted, struct range, i);
        if (other.start <= range.start && range.end <= other.end)
            return;
    }
    g_array_append_val(wanted, range);
}

/* The latest first, since an engine may not have room for all. */
static void list_parts(struct code_versions *versions)
{
    g_array_set_size(versions->wanted, 0);
    for (guint i = versions->known->len; i-- > 0;) {
        const GArray *fingerprint_parts = version_at(versions, i)->code->fingerprint_parts;
        for (guint j = 0; j < fingerprint_parts->len; j++) {
            struct iovec part = g_array_index(fingerprint_parts, struct iovec, j);
            uint64_t start = (uint64_t)part.iov_base;
            want(versions->wanted, (struct range){start, start + part.iov_len});
        }
    }
}

static bool is_alike(const struct code *one, const struct code *other)
{
    return one->fingerprint_parts->len == other->fingerprint_parts->len &&
           one->fingerprint->len == other->fingerprint->len &&
           memcmp(one->fingerprint_parts->data, other->fingerprint_parts->data,
                  one->fingerprint_parts->len * sizeof(struct iovec)) == 0 &&
           memcmp(one->fingerprint->data, other->fingerprint->data, one->fingerprint->len) == 0;
}

/* Of the same code read twice, the first is kept, so that the recording describes it once. */
static void version(struct code_versions *versions, struct code *code, uint64_t now)
{
    guint place = 0, count = versions->known->len;
    while (place < count && !is_alike(version_at(versions, place)->code, code))
        place++;
    struct version latest = {code_ref(place < count ? version_at(versions, place)->code : code),
                             now};
    if (place < count || count == MAX_VERSIONS)
        g_array_remove_index(versions->known, place < count ? place : 0);
    g_array_append_val(versions->known, latest);
}

void code_versions_add(struct code_versions *versions, const struct walked_frame *frames,
                       size_t count, uint64_t now)
{
    /* Inwards, since the innermost matter most. */
    for (size_t i = count; i-- > 0;) {
        struct code *code = ((const struct code_site *)frames[i].site)->named;
        if (code && code->lifetime == LIFETIME_REGISTERED && code->fingerprint->len > 0)
            version(versions, code, now);
    }
    list_parts(versions);
}

static bool was_present(const struct code *code, const struct stack_window *copy)
{
    const uint8_t *expected = code->fingerprint->data;
    for (guint i = 0; i < code->fingerprint_parts->len; i++) {
        struct iovec part = g_array_index(code->fingerprint_parts, struct iovec, i);
        uint64_t address = (uint64_t)part.iov_base;
        const struct excerpt *seen = stack_excerpt(copy, address, part.iov_len);
        if (!seen || memcmp(seen->bytes + (address - seen->start), expected, part.iov_len) != 0)
            return false;
        expected += part.iov_len;
    }
    return true;
}

static bool overlaps(const struct range_map *map, const struct code *code)
{
    for (guint i = 0; i < code->ranges->len; i++) {
        struct range range = g_array_index(code->ranges, struct range, i);
        if (range_map_first(map, range.start, range.end))
            return true;
    }
    return false;
}

bool code_versions_match(struct code_versions *versions, const struct snapshot *snapshot,
                         struct range_map *map)
{
    for (guint i = 0; i < versions->known->len; i++) {
        const struct code *code = version_at(versions, i)->code;
        if (!was_present(code, snapshot->stack))
            continue;
        /* A JIT has left an old registration intact, so the fingerprints cannot decide. */
        if (overlaps(map, code)) {
            range_map_empty(map);
            return false;
        }
        version_at(versions, i)->needed_at = snapshot->time;
        g_autoptr(Code) stand_in = code_new(module_ref(code->module), LIFETIME_PERMANENT);
        stand_in->bias = code->bias;
        g_array_append_vals(stand_in->ranges, code->ranges->data, code->ranges->len);
        range_map_add(map, stand_in);
    }
    return range_map_first(map, 0, UINT64_MAX);
}

void code_versions_unload(struct range_map *map, struct walk *walk)
{
    /* Instructions are read from the process, which may have other code there by now. */
    for (size_t i = 0; i < walk->depth; i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        if (site->named && site->named->map == map && site->site.has_second_rule) {
            walk->depth = i;
            walk->outcome = OUTCOME_CODE_CHANGED;
        }
    }
    range_map_empty(map);
}

void code_versions_expire(struct code_versions *versions, uint64_t now)
{
    guint count = versions->known->len;
    for (guint i = count; i-- > 0;)
        if (version_at(versions, i)->needed_at + SUSPICION_TIME < now)
            g_array_remove_index(versions->known, i);
    if (versions->known->len != count)
        list_parts(versions);
}
