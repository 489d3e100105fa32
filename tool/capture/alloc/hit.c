#include "capture/alloc/hit.h"

#include <linux/hw_breakpoint.h>

#include "capture/perf/events.h"

enum {
    MAX_QUEUE_BYTES = 64 << 20
};

struct perf_event_attr breakpoint_attributes(uint64_t address)
{
    struct perf_event_attr attributes = perf_software_event(0);
    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.bp_type = HW_BREAKPOINT_X;
    attributes.bp_addr = address;
    attributes.bp_len = BREAKPOINT_SIZE;
    attributes.sample_period = 1;
    attributes.exclude_kernel = true;
    attributes.inherit_thread = attributes.remove_on_exec = true;
    perf_ask_for_copies(&attributes);
    return attributes;
}

struct hit *hit_new(const struct snapshot *snapshot, double bytes)
{
    struct hit *hit = g_malloc(sizeof *hit + snapshot->stack->size);
    *hit = (struct hit){*snapshot, *snapshot->stack, bytes};
    hit->snapshot.stack = &hit->window;
    hit->window.bytes = hit->stack;
    if (hit->window.size > 0)
        memcpy(hit->stack, snapshot->stack->bytes, hit->window.size);
    return hit;
}

double hit_thin(double bytes, uint64_t interval, double *due)
{
    double mean = (double)interval, kept = 0;
    if (bytes >= mean)
        return bytes;
    if (*due == 0)
        *due = g_random_double() * mean;
    /* At random, so as not to fall into step with a loop. */
    for (*due -= bytes; *due <= 0; *due += g_random_double_range(0.5, 1.5) * mean)
        kept += mean;
    return kept;
}

void hit_queue_add(struct hit_queue *queue, struct hit *hit)
{
    if (queue->size > MAX_QUEUE_BYTES) {
        queue->lost++;
        g_free(hit);
        return;
    }
    queue->size += sizeof *hit + hit->window.size;
    g_ptr_array_add(queue->hits, hit);
}
