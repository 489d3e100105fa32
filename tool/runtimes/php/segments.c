#include "runtimes/php/segments.h"

#include "base/ranges.h"
#include "process/mappings.h"

/* The kernel's names for shared memory that has no file. */
static bool is_shared(const struct mapping *mapping)
{
    return g_str_equal(mapping->path, "/dev/zero (deleted)") ||
           g_str_equal(mapping->path, "/anon_hugepage (deleted)") ||
           g_str_has_prefix(mapping->path, "/SYSV");
}

/* The JIT changes the protection of its part whenever it compiles, so the parts are joined. */
static void read_segments(struct php_segments *segments)
{
    g_autoptr(GArray) mappings = process_mappings(source_process(segments->source));
    if (mappings->len == 0)
        return;
    g_array_set_size(segments->ranges, 0);
    const struct mapping *last = NULL;
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *next = &g_array_index(mappings, struct mapping, i);
        if (!is_shared(next))
            continue;
        if (last && last->end == next->start && last->inode == next->inode)
            g_array_index(segments->ranges, struct range, segments->ranges->len - 1).end =
                next->end;
        else
            g_array_append_val(segments->ranges, ((struct range){next->start, next->end}));
        last = next;
    }
}

/* Read at once, because a worker may have ended by the time that its samples need them. */
void php_segments_init(struct php_segments *segments, const struct source *source)
{
    *segments = (struct php_segments){source, g_array_new(FALSE, FALSE, sizeof(struct range))};
    read_segments(segments);
}

void php_segments_clear(struct php_segments *segments)
{
    g_array_unref(segments->ranges);
}

const struct range *php_segment_at(struct php_segments *segments, uint64_t address)
{
    if (!segments->is_final && !ranges_find(segments->ranges, address)) {
        read_segments(segments);
        segments->is_final = segments->has_started;
    }
    return ranges_find(segments->ranges, address);
}
