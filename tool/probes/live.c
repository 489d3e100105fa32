#include "probes/live.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "probes/notes.h"
#include "probes/registries.h"

enum {
    POLL_MICROSECONDS = 2000
};

static bool is_image_of_ours(const struct target_object *object)
{
    return g_regex_match_simple("/(memfd:unspool-probes|unspool-\\d+-\\d+\\.so)( \\(deleted\\))?$",
                                object->code->path, G_REGEX_RAW, 0);
}

static void add_notes(const struct target *target, const struct target_object *object,
                      GPtrArray *listing)
{
    int fd = target_object_open(target, object);
    if (fd < 0) {
        if (object->located)
            say("cannot open %s, so its probes are not listed; run as root", object->code->path);
        return;
    }
    unsigned first = listing->len;
    g_autoptr(GError) error = NULL;
    /* JITs map files of code that are not ELF. */
    if (!probes_read_notes(fd, object->path, listing, &error) && error->code != ENOEXEC)
        say("%s", error->message);
    close(fd);

    for (unsigned i = first; i < listing->len; i++) {
        struct listed_probe *probe = listing->pdata[i];
        uint16_t count;
        probe->runtime = is_image_of_ours(object);
        if (probe->semaphore && object->located &&
            target_read(target, object->bias + probe->semaphore, &count, sizeof count))
            probe->state = count ? PROBE_ENABLED : PROBE_DISABLED;
    }
}

bool probes_of_process(pid_t pid, GPtrArray *listing, GError **error)
{
    g_autoptr(target_t) target = target_open(pid, false, error);
    if (!target)
        return false;
    unsigned foreign;
    g_autoptr(GArray) registries = registries_find(target, &foreign);
    if (target->memory < 0)
        say("cannot read the memory of process %d (%s), so states and unpublished probes are "
            "missing; run as root",
            pid, g_strerror(-target->memory));
    if (foreign)
        say("process %d has a newer libunspool, so its unpublished probes are missing; upgrade "
            "unspool",
            pid);

    /* A registry knows more than the notes of its images: names, types and what is unpublished. */
    bool use_registries = registries->len > 0 && !foreign;
    for (unsigned i = 0; use_registries && i < registries->len; i++)
        if (!registry_list(target, g_array_index(registries, uint64_t, i), listing, error))
            return false;
    for (unsigned i = 0; i < target->objects->len; i++)
        if (!use_registries || !is_image_of_ours(target->objects->pdata[i]))
            add_notes(target, target->objects->pdata[i], listing);
    return true;
}

struct request {
    uint64_t registry;
    uint32_t answers; /* before it was made */
};

/*
 * Sets the request in the gate of every probe that tracers cannot see. For those that have never
 * been published, that is the doorbell.
 */
static bool ask(const struct target *target, uint64_t address, GArray *requests, GError **error)
{
    g_autoptr(GPtrArray) listing = listing_new();
    g_autoptr(GHashTable) rung = g_hash_table_new(NULL, NULL);
    struct usp_registry registry = {0};
    registry_read(target, address, &registry);
    if (!registry_list(target, address, listing, error))
        return false;
    for (unsigned i = 0; i < listing->len; i++) {
        const struct listed_probe *probe = listing->pdata[i];
        if (probe->state != PROBE_UNPUBLISHED && probe->state != PROBE_HIDDEN)
            continue;
        uint64_t gate =
            probe->state == PROBE_HIDDEN ? probe->semaphore : (uintptr_t)registry.doorbell;
        if (g_hash_table_add(rung, (void *)gate) &&
            !target_write(target, gate + offsetof(union usp_gate, request), &(uint8_t){1}, 1))
            return FAIL(error, errno, "cannot write to process %d: %s", target->process.pid,
                        g_strerror(errno));
    }
    if (g_hash_table_size(rung) > 0)
        g_array_append_vals(requests, &(struct request){address, registry.answers}, 1);
    return true;
}

static bool await(const struct target *target, const struct request *request, int64_t deadline,
                  GError **error)
{
    for (;; g_usleep(POLL_MICROSECONDS)) {
        struct usp_registry registry;
        if (!registry_read(target, request->registry, &registry))
            return FAIL(error, ESRCH, "process %d exited before it published its probes",
                        target->process.pid);
        if (registry.answers != request->answers)
            return true;
        if (g_get_monotonic_time() >= deadline)
            return FAIL(
                error, ETIMEDOUT,
                "process %d is idle: it has not checked an unpublished probe since it was "
                "asked, and will publish them when it does; give it work, or a longer --timeout",
                target->process.pid);
    }
}

bool probes_publish(pid_t pid, double seconds, GError **error)
{
    g_autoptr(target_t) target = target_open(pid, true, error);
    if (!target)
        return false;
    unsigned foreign;
    g_autoptr(GArray) registries = registries_find(target, &foreign);
    if (foreign)
        return FAIL(error, 0, "process %d has a newer libunspool; upgrade unspool", pid);

    g_autoptr(GArray) requests = g_array_new(false, false, sizeof(struct request));
    for (unsigned i = 0; i < registries->len; i++)
        if (!ask(target, g_array_index(registries, uint64_t, i), requests, error))
            return false;
    int64_t deadline = g_get_monotonic_time() + MIN(seconds, G_MAXINT) * G_USEC_PER_SEC;
    for (unsigned i = 0; i < requests->len; i++)
        if (!await(target, &g_array_index(requests, struct request, i), deadline, error))
            return false;
    return true;
}
