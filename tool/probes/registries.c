#include "probes/registries.h"

#include "base/error.h"
#include "process/loaded_elf.h"

enum {
    STRING_SIZE_MAX = 1 << 16,
    WALKS_MAX = 200,
};

/* Reads the part of a structure that is the same in every build of this version. */
#define READ_UP_TO(target, address, value, field) \
    target_read(target, (uintptr_t)(address), value, offsetof(typeof(*(value)), field))

GArray *registries_find(const struct target *target, unsigned *foreign)
{
    g_autoptr(GArray) notes =
        loaded_pointer_notes(target->memory, target->mappings, USP_REGISTRY_NOTE);
    GArray *found = g_array_new(false, false, sizeof(uint64_t));
    for (unsigned i = 0; i < notes->len; i++) {
        const struct pointer_note *note = &g_array_index(notes, struct pointer_note, i);
        if (note->type == USP_REGISTRY_VERSION)
            g_array_append_val(found, note->address);
    }
    *foreign = notes->len - found->len;
    return found;
}

struct walk {
    const struct target *target;
    GPtrArray *listing;
    GHashTable *seen; /* so that a damaged list cannot go round for ever */
};

static char *read_string(const struct walk *walk, const void *structure, size_t offset)
{
    return target_read_string(walk->target, (uintptr_t)structure + offset, STRING_SIZE_MAX);
}

static bool add_arguments(struct listed_probe *listed, const char *signature)
{
    struct usp_parameters parameters;
    if (usp_signature_parse(signature, USP_ARGUMENTS_MAX, &parameters) != 0)
        return false;
    for (unsigned i = 0; i < parameters.count; i++) {
        g_autofree char *name = g_strndup(parameters.names[i].start, parameters.names[i].length);
        listed_probe_add_argument(listed, usp_types[parameters.types[i]].name, *name ? name : NULL);
    }
    return true;
}

static enum probe_state state_of(const struct usp_provider *provider, const struct usp_probe *probe,
                                 union usp_gate gate, const struct target_object *image)
{
    if (!probe->site)
        return provider->state == USP_UNLOADED ? PROBE_UNLOADED : PROBE_UNPUBLISHED;
    if (gate.semaphore)
        return PROBE_ENABLED;
    return image && image->is_hidden ? PROBE_HIDDEN : PROBE_DISABLED;
}

static bool add_probes(const struct walk *walk, const struct usp_provider *provider,
                       const char *provider_name)
{
    struct usp_probe probe;
    for (struct usp_probe *at = provider->probes; at; at = probe.next) {
        union usp_gate gate;
        if (!g_hash_table_add(walk->seen, at) || !READ_UP_TO(walk->target, at, &probe, name) ||
            !target_read(walk->target, (uintptr_t)probe.gate, &gate, sizeof gate))
            return false;
        g_autofree char *name = read_string(walk, at, offsetof(struct usp_probe, name));
        g_autofree char *signature =
            read_string(walk, probe.signature, offsetof(struct usp_signature, text));
        if (!name || !signature)
            return false;

        const struct target_object *image = target_object_at(walk->target, (uintptr_t)probe.site);
        struct listed_probe *listed =
            listing_add(walk->listing, provider_name, name, image ? image->path : NULL);
        listed->runtime = true;
        listed->state = state_of(provider, &probe, gate, image);
        listed->error = listed->state == PROBE_UNPUBLISHED || listed->state == PROBE_HIDDEN
                            ? provider->error
                            : 0;
        listed->semaphore = (uintptr_t)probe.gate;
        if (!add_arguments(listed, signature))
            return false;
    }
    return true;
}

static bool add_providers(const struct walk *walk, struct usp_provider *first)
{
    struct usp_provider provider;
    for (struct usp_provider *at = first; at; at = provider.next) {
        if (!g_hash_table_add(walk->seen, at) || !READ_UP_TO(walk->target, at, &provider, flags))
            return false;
        g_autofree char *name = read_string(walk, provider.name, 0);
        if (!name || !add_probes(walk, &provider, name))
            return false;
    }
    return true;
}

bool registry_read(const struct target *target, uint64_t address, struct usp_registry *registry)
{
    return READ_UP_TO(target, address, registry, lock);
}

bool registry_list(const struct target *target, uint64_t address, GPtrArray *listing,
                   GError **error)
{
    unsigned others = listing->len;
    for (int attempt = 0; attempt < WALKS_MAX; attempt++) {
        g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
        struct usp_registry before, head, after;
        /* One read is not atomic, and the count must be from before the head of the list. */
        bool alive =
            registry_read(target, address, &before) && registry_read(target, address, &head);
        bool whole = alive && add_providers(&(struct walk){target, listing, seen}, head.providers);
        if (!alive || !registry_read(target, address, &after))
            return FAIL(error, ESRCH, "process %d has exited", target->process.pid);
        if (after.removals == before.removals)
            return whole || FAIL(error, 0, "the list of probes in process %d is damaged",
                                 target->process.pid);
        g_ptr_array_set_size(listing, others);
    }
    return FAIL(
        error, EAGAIN,
        "process %d frees providers faster than they can be read; pause it with `kill -STOP`",
        target->process.pid);
}
