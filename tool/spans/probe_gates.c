#include "spans/probe_gates.h"

#include "probe/patterns.h"
#include "probes/registries.h"

static void raise_listed(const struct target *target, const GPtrArray *listing, uint64_t doorbell,
                         const char *patterns, uint64_t *matched)
{
    for (guint i = 0; i < listing->len; i++) {
        const struct listed_probe *probe = listing->pdata[i];
        uint64_t matching = usp_patterns_match(patterns, probe->provider, probe->name);
        if (!matching || probe->state == PROBE_UNLOADED)
            continue;
        *matched |= matching;
        uint64_t gate = probe->state == PROBE_UNPUBLISHED ? doorbell : probe->semaphore;
        target_write(target, gate + offsetof(union usp_gate, recorder), &(uint8_t){1}, 1);
    }
}

/* Or the program could free a provider, and use its gates' addresses for something else. */
static void keep_gates_mapped(const struct target *target, uint64_t registry, uint32_t keep)
{
    target_write(target, registry + offsetof(struct usp_registry, visited), &keep, sizeof keep);
}

bool probe_gates_raise(pid_t pid, const char *patterns, uint64_t *matched, GError **error)
{
    g_autoptr(target_t) target = target_open(pid, true, error);
    if (!target)
        return false;
    unsigned foreign;
    g_autoptr(GArray) registries = registries_find(target, &foreign);
    bool listed = true;
    for (guint i = 0; listed && i < registries->len; i++) {
        uint64_t address = g_array_index(registries, uint64_t, i);
        g_autoptr(GPtrArray) listing = listing_new();
        struct usp_registry registry;
        keep_gates_mapped(target, address, true);
        listed = registry_list(target, address, listing, error);
        if (listed && registry_read(target, address, &registry))
            raise_listed(target, listing, (uintptr_t)registry.doorbell, patterns, matched);
        keep_gates_mapped(target, address, false);
    }
    return listed;
}
