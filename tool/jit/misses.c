#include "jit/misses.h"

enum {
    MAX_MISSES = 4096,
    RETRIES_PER_POLL = 4,
};

void misses_clear(struct misses *misses)
{
    g_queue_clear(&misses->addresses);
}

void misses_add(struct misses *misses, struct source *source, uint64_t address)
{
    g_queue_push_tail(&misses->addresses, GSIZE_TO_POINTER(address));
    if (misses->addresses.length > MAX_MISSES) {
        uint64_t oldest = GPOINTER_TO_SIZE(g_queue_pop_head(&misses->addresses));
        sites_forget(source->map.context->sites, oldest, oldest + 1);
    }
}

void misses_retry(struct misses *misses, struct source *source, bool has_news)
{
    if (has_news)
        misses->retries_due = misses->addresses.length;
    uint64_t now = clock_now();
    if (misses->retries_due == 0 || !rate_limit_allows(&misses->rate_limit, now))
        return;
    for (int i = 0; i < RETRIES_PER_POLL && misses->retries_due > 0; i++, misses->retries_due--) {
        uint64_t address = GPOINTER_TO_SIZE(g_queue_pop_head(&misses->addresses));
        if (!range_map_find(&source->map, address))
            source->type->search(source, address);
    }
    rate_limit_spend(&misses->rate_limit, now);
}
