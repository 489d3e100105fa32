#include "collect/prospect.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "collect/anchors.h"
#include "sys/clock.h"
#include "sys/handover_linux.h"
#include "trace/pool.h"

enum {
    ASKED_BYTE = 2 /* of the gate: the only one written here, as the program changes the others */
};

struct prospect {
    pid_t pid;
    struct invitation invitation;
    bool changed;
    int memory; /* stays with one image, so that nothing is written into the next after an exec */
    GArray *anchors;
    uint64_t not_before;
};

/* What an anchor held when it was read. */
struct sighting {
    struct anchor anchor;
    uint32_t gate;
    bool is_ours;
};

struct prospect *prospect_new(pid_t pid, struct invitation invitation)
{
    struct prospect *prospect = g_new(struct prospect, 1);
    *prospect = (struct prospect){pid, invitation, .changed = true, .memory = -1};
    return prospect;
}

/* Fails with ESRCH once the image is gone, and with EAGAIN until the library has been set up. */
static int look_at(const struct prospect *prospect, uint64_t address, struct sighting *seen)
{
    ssize_t got = pread(prospect->memory, &seen->anchor, sizeof seen->anchor, address);
    if (got == 0)
        return ESRCH;
    if (got != sizeof seen->anchor || seen->anchor.self != address ||
        pread(prospect->memory, &seen->gate, sizeof seen->gate, seen->anchor.gate) !=
            sizeof seen->gate)
        return EAGAIN;
    seen->is_ours = seen->anchor.invitation.address == prospect->invitation.address;
    return 0;
}

static bool set_asked(const struct prospect *prospect, const struct anchor *anchor, uint32_t bits)
{
    uint8_t byte = bits >> 8 * ASKED_BYTE;
    return pwrite(prospect->memory, &byte, 1, anchor->gate + ASKED_BYTE) == 1;
}

static void forget_image(struct prospect *prospect)
{
    g_clear_pointer(&prospect->anchors, g_array_unref);
    if (prospect->memory >= 0)
        close(prospect->memory);
    prospect->memory = -1;
}

void prospect_free(struct prospect *prospect)
{
    for (guint i = 0; prospect->anchors && i < prospect->anchors->len; i++) {
        struct sighting seen;
        if (look_at(prospect, g_array_index(prospect->anchors, uint64_t, i), &seen) == 0 &&
            seen.is_ours)
            set_asked(prospect, &seen.anchor, 0);
    }
    forget_image(prospect);
    g_free(prospect);
}

void prospect_changed(struct prospect *prospect)
{
    prospect->changed = true;
}

static bool invite(const struct prospect *prospect, const struct anchor *anchor)
{
    const int32_t no_error = 0;
    return pwrite(prospect->memory, &prospect->invitation, sizeof prospect->invitation,
                  anchor->self + offsetof(struct anchor, invitation)) > 0 &&
           pwrite(prospect->memory, &no_error, sizeof no_error,
                  anchor->self + offsetof(struct anchor, error)) > 0 &&
           set_asked(prospect, anchor, GATE_INVITED);
}

static bool recorder_is_alive(uint64_t address)
{
    int socket = usp_sys_connect_recorder(address);
    if (socket >= 0)
        close(socket);
    return socket != -ECONNREFUSED;
}

static void fetch_pool(const struct prospect *prospect, int number,
                       const struct prospect_listener *listener)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", prospect->pid, number);
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return;
    listener->found_pool(listener->context, prospect->pid, fd);
    close(fd);
}

/* Returns whether to look at this anchor again. */
static bool pursue_anchor(struct prospect *prospect, uint64_t address,
                          const struct prospect_listener *listener)
{
    struct sighting seen;
    int problem = look_at(prospect, address, &seen);
    if (problem)
        return problem == EAGAIN;

    if (seen.anchor.joined == prospect->invitation.address && seen.gate & GATE_RECORDER &&
        !(seen.gate & GATE_ASKED)) {
        if (seen.anchor.fd >= 0)
            fetch_pool(prospect, seen.anchor.fd, listener);
        return false;
    }
    if (seen.is_ours && seen.gate & GATE_INVITED)
        return true;
    if (seen.is_ours && seen.anchor.error) {
        g_autofree char *cause =
            g_strdup_printf("it cannot make a trace buffer: %s", g_strerror(seen.anchor.error));
        listener->failed(listener->context, prospect->pid, cause);
        return false;
    }
    if (!seen.is_ours && seen.gate & ~GATE_OWN &&
        recorder_is_alive(seen.anchor.invitation.address)) {
        listener->failed(listener->context, prospect->pid, "another recorder is taking them");
        prospect->not_before = usp_sys_now() + USP_SECOND;
        return true;
    }
    return invite(prospect, &seen.anchor);
}

bool prospect_pursue(struct prospect *prospect, const struct prospect_listener *listener)
{
    if (prospect->changed) {
        /* A process that cannot be read cannot be sampled either, and the recorder says so. */
        g_autofree char *path = g_strdup_printf("/proc/%d/mem", prospect->pid);
        forget_image(prospect);
        prospect->changed = false;
        prospect->memory = open(path, O_RDWR | O_CLOEXEC);
        if (prospect->memory < 0)
            return false;
        prospect->anchors = anchors_find(prospect->pid, prospect->memory);
    } else if (usp_sys_now() < prospect->not_before) {
        return true;
    }
    for (guint i = prospect->anchors->len; i-- > 0;)
        if (!pursue_anchor(prospect, g_array_index(prospect->anchors, uint64_t, i), listener))
            g_array_remove_index_fast(prospect->anchors, i);
    return prospect->anchors->len > 0;
}
