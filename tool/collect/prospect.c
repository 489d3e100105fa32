/*
 * Not every engine hears of new mappings, and searching them all takes a millisecond or so. But a
 * library cannot be loaded without changing the size of the process's code, which /proc gives for a
 * few microseconds. That is looked at often just after it has changed, and then less and less.
 */
#include "collect/prospect.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/probe_gates.h"
#include "process/loaded_elf.h"
#include "sys/handover_linux.h"
#include "trace/pool.h"

#define SHORTEST_WAIT (2 * MILLISECOND)
#define WAIT_FOR_ANSWER (10 * MILLISECOND)
#define LONGEST_WAIT (100 * MILLISECOND)

enum {
    ASKED_BYTE = 2 /* of the gate: the only one written here, as the program changes the others */
};

struct prospect {
    struct process process;
    struct courtship *courtship;
    int folder; /* in /proc; it stays with this process, should its id be used again */
    uint64_t code_size, changed_at, due;

    int memory; /* stays with one image, so that nothing is written into the next after an exec */
    GArray *anchors; /* those that have yet to join */
};

/* What an anchor held when it was read. */
struct sighting {
    struct anchor anchor;
    uint32_t gate;
    bool is_ours;
};

struct prospect *prospect_new(pid_t pid, struct courtship *courtship)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    int folder = open(path, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return NULL;
    struct prospect *prospect = g_new(struct prospect, 1);
    *prospect = (struct prospect){{pid, pid}, courtship, folder, .memory = -1};
    return prospect;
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
    forget_image(prospect);
    close(prospect->folder);
    g_free(prospect);
}

pid_t prospect_pid(const struct prospect *prospect)
{
    return prospect->process.pid;
}

void prospect_changed(struct prospect *prospect)
{
    prospect->code_size = prospect->due = 0;
}

static int open_in_proc(const struct prospect *prospect, const char *name, int flags)
{
    g_autofree char *path = g_strdup_printf("%d/%s", prospect->process.tid, name);
    return openat(prospect->folder, path, flags | O_CLOEXEC);
}

/* Fails with ESRCH once the image is gone, and with EAGAIN until the library has been set up. */
static int look_at(const struct prospect *prospect, uint64_t address, struct sighting *seen)
{
    const ssize_t size = offsetof(struct anchor, probes);
    ssize_t got = pread(prospect->memory, &seen->anchor, size, address);
    if (got == 0)
        return ESRCH;
    if (got != size || seen->anchor.self != address ||
        pread(prospect->memory, &seen->gate, sizeof seen->gate, seen->anchor.gate) !=
            sizeof seen->gate)
        return EAGAIN;
    seen->is_ours = seen->anchor.invitation.address == prospect->courtship->invitation.address;
    return 0;
}

static bool set_asked(const struct prospect *prospect, const struct anchor *anchor, uint32_t bits)
{
    uint8_t byte = bits >> 8 * ASKED_BYTE;
    return pwrite(prospect->memory, &byte, 1, anchor->gate + ASKED_BYTE) == 1;
}

static bool invite(const struct prospect *prospect, const struct anchor *anchor)
{
    struct courtship *courtship = prospect->courtship;
    const int32_t no_error = 0;
    bool invited = pwrite(prospect->memory, &courtship->invitation, sizeof courtship->invitation,
                          anchor->self + offsetof(struct anchor, invitation)) > 0 &&
                   pwrite(prospect->memory, &no_error, sizeof no_error,
                          anchor->self + offsetof(struct anchor, error)) > 0 &&
                   pwrite(prospect->memory, courtship->probes, strlen(courtship->probes) + 1,
                          anchor->self + offsetof(struct anchor, probes)) > 0 &&
                   set_asked(prospect, anchor, GATE_INVITED);
    g_autoptr(GError) error = NULL;
    if (invited && *courtship->probes &&
        !probe_gates_raise(prospect->process.tid, courtship->probes, &courtship->matched, &error) &&
        error->code != ESRCH)
        courtship->failed(courtship->context, prospect->process.pid, error->message);
    return invited;
}

static bool recorder_is_alive(uint64_t address)
{
    int socket = usp_sys_connect_recorder(address);
    if (socket >= 0)
        close(socket);
    return socket != -ECONNREFUSED;
}

static void fetch_pool(const struct prospect *prospect, int number)
{
    g_autofree char *name = g_strdup_printf("fd/%d", number);
    int fd = open_in_proc(prospect, name, O_PATH);
    if (fd < 0)
        return;
    prospect->courtship->found_pool(prospect->courtship->context, prospect->process.pid, fd);
    close(fd);
}

/* Returns whether the library has joined, or has said why it cannot. */
static bool take_answer(const struct prospect *prospect, const struct sighting *seen)
{
    const struct courtship *courtship = prospect->courtship;
    if (seen->gate & GATE_ASKED)
        return false;
    if (seen->anchor.joined == courtship->invitation.address && seen->gate & GATE_RECORDER) {
        if (seen->anchor.fd >= 0)
            fetch_pool(prospect, seen->anchor.fd);
        return true;
    }
    if (!seen->is_ours || !seen->anchor.error)
        return false;
    g_autofree char *cause =
        g_strdup_printf("it cannot make a trace buffer: %s", g_strerror(seen->anchor.error));
    courtship->failed(courtship->context, prospect->process.pid, cause);
    return true;
}

/* Returns whether to look at this anchor again. */
static bool pursue_anchor(struct prospect *prospect, uint64_t address)
{
    struct sighting seen;
    int problem = look_at(prospect, address, &seen);
    if (problem == ESRCH)
        prospect->code_size = 0;
    if (problem)
        return problem == EAGAIN;
    if (take_answer(prospect, &seen))
        return false;
    if (seen.is_ours && seen.gate & GATE_INVITED)
        return true;
    if (!seen.is_ours && seen.gate & ~GATE_OWN &&
        recorder_is_alive(seen.anchor.invitation.address)) {
        prospect->courtship->failed(prospect->courtship->context, prospect->process.pid,
                                    "another recorder is taking them");
        prospect->due = clock_now() + SECOND;
        return true;
    }
    return invite(prospect, &seen.anchor);
}

/* A number that changes with the size of the program and its libraries, or 0 if they have gone. */
static uint64_t read_code_size(const struct prospect *prospect)
{
    char status[16384];
    int fd = open_in_proc(prospect, "status", O_RDONLY);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, status, sizeof status - 1);
    close(fd);
    status[MAX(size, 0)] = '\0';
    const char *program = strstr(status, "\nVmExe:"), *libraries = strstr(status, "\nVmLib:");
    if (!program || !libraries)
        return 0;
    return strtoull(program + strlen("\nVmExe:"), NULL, 10) << 32 ^
           strtoull(libraries + strlen("\nVmLib:"), NULL, 10);
}

/* A main thread that exits takes its view of the memory with it. */
static uint64_t measure_code(struct prospect *prospect)
{
    uint64_t size = read_code_size(prospect);
    g_autoptr(GArray) threads = size ? NULL : process_threads(prospect->process.pid);
    for (guint i = 0; !size && i < threads->len; i++) {
        prospect->process.tid = g_array_index(threads, pid_t, i);
        size = read_code_size(prospect);
    }
    return size;
}

/* A process that cannot be read cannot be sampled either, and the recorder says so. */
static void search_image(struct prospect *prospect)
{
    forget_image(prospect);
    prospect->memory = open_in_proc(prospect, "mem", O_RDWR);
    if (prospect->memory < 0)
        return;
    g_autoptr(GArray) mappings = process_mappings(&prospect->process);
    g_autoptr(GArray) notes = loaded_pointer_notes(prospect->memory, mappings, ANCHOR_NOTE_NAME);
    prospect->anchors = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < notes->len; i++) {
        const struct pointer_note *note = &g_array_index(notes, struct pointer_note, i);
        if (note->type == ANCHOR_NOTE_TYPE)
            g_array_append_val(prospect->anchors, note->address);
    }
    prospect->courtship->has_met_library |= prospect->anchors->len > 0;
}

uint64_t prospect_pursue(struct prospect *prospect, uint64_t now)
{
    if (now < prospect->due)
        return prospect->due;
    uint64_t code_size = measure_code(prospect);
    if (!code_size)
        return NEVER;
    if (code_size != prospect->code_size) {
        prospect->code_size = code_size;
        prospect->changed_at = now;
        search_image(prospect);
    }
    for (guint i = prospect->anchors ? prospect->anchors->len : 0; i-- > 0;)
        if (!pursue_anchor(prospect, g_array_index(prospect->anchors, uint64_t, i)))
            g_array_remove_index_fast(prospect->anchors, i);
    if (prospect->anchors && prospect->anchors->len == 0)
        forget_image(prospect);

    uint64_t longest = prospect->anchors ? WAIT_FOR_ANSWER : LONGEST_WAIT;
    uint64_t due = now + CLAMP(now - prospect->changed_at, SHORTEST_WAIT, longest);
    return prospect->due = MAX(prospect->due, due);
}

void prospect_conclude(struct prospect *prospect)
{
    for (guint i = 0; prospect->anchors && i < prospect->anchors->len; i++) {
        struct sighting seen;
        if (look_at(prospect, g_array_index(prospect->anchors, uint64_t, i), &seen) == 0 &&
            !take_answer(prospect, &seen) && seen.is_ours)
            set_asked(prospect, &seen.anchor, 0);
    }
}
