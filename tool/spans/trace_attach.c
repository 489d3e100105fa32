/*
 * Not every engine hears of new mappings, and searching them all takes a millisecond or so. But a
 * library cannot be loaded without changing the size of the process's code, which /proc gives for a
 * few microseconds. That is looked at often just after it has changed, and then less and less.
 */
#include "spans/trace_attach.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/loaded_elf.h"
#include "spans/probe_gates.h"
#include "sys/handover_linux.h"
#include "trace/pool.h"

#define SHORTEST_WAIT (2 * MILLISECOND)
#define WAIT_FOR_ANSWER (10 * MILLISECOND)
#define LONGEST_WAIT (100 * MILLISECOND)

enum {
    ASKED_BYTE = 2 /* of the gate: the only one written here, as the program changes the others */
};

struct trace_attach {
    struct process process;
    struct attempt *attempt;
    int folder; /* in /proc; it stays with this process, should its id be used again */
    uint64_t code_size, changed_at, due;

    int memory; /* stays with one image, so that nothing is written into the next after an exec */
    GArray *anchors; /* those that have yet to join */
};

/* What an anchor held when it was read. */
struct seen_at {
    struct anchor anchor;
    uint32_t gate;
    bool is_ours;
};

struct trace_attach *trace_attach_new(pid_t pid, struct attempt *attempt)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    int folder = open(path, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return NULL;
    struct trace_attach *trace_attach = g_new(struct trace_attach, 1);
    *trace_attach = (struct trace_attach){{pid, pid}, attempt, folder, .memory = -1};
    return trace_attach;
}

static void forget_image(struct trace_attach *trace_attach)
{
    g_clear_pointer(&trace_attach->anchors, g_array_unref);
    if (trace_attach->memory >= 0)
        close(trace_attach->memory);
    trace_attach->memory = -1;
}

void trace_attach_free(struct trace_attach *trace_attach)
{
    forget_image(trace_attach);
    close(trace_attach->folder);
    g_free(trace_attach);
}

pid_t trace_attach_pid(const struct trace_attach *trace_attach)
{
    return trace_attach->process.pid;
}

void trace_attach_changed(struct trace_attach *trace_attach)
{
    trace_attach->code_size = trace_attach->due = 0;
}

static int open_in_proc(const struct trace_attach *trace_attach, const char *name, int flags)
{
    g_autofree char *path = g_strdup_printf("%d/%s", trace_attach->process.tid, name);
    return openat(trace_attach->folder, path, flags | O_CLOEXEC);
}

/* Fails with ESRCH once the image is gone, and with EAGAIN until the library has been set up. */
static int look_at(const struct trace_attach *trace_attach, uint64_t address, struct seen_at *seen)
{
    const ssize_t size = offsetof(struct anchor, probes);
    ssize_t got = pread(trace_attach->memory, &seen->anchor, size, address);
    if (got == 0)
        return ESRCH;
    if (got != size || seen->anchor.self != address ||
        pread(trace_attach->memory, &seen->gate, sizeof seen->gate, seen->anchor.gate) !=
            sizeof seen->gate)
        return EAGAIN;
    seen->is_ours = seen->anchor.invitation.address == trace_attach->attempt->invitation.address;
    return 0;
}

static bool set_asked(const struct trace_attach *trace_attach, const struct anchor *anchor,
                      uint32_t bits)
{
    uint8_t byte = bits >> 8 * ASKED_BYTE;
    return pwrite(trace_attach->memory, &byte, 1, anchor->gate + ASKED_BYTE) == 1;
}

static bool invite(const struct trace_attach *trace_attach, const struct anchor *anchor)
{
    struct attempt *attempt = trace_attach->attempt;
    const int32_t no_error = 0;
    bool invited = pwrite(trace_attach->memory, &attempt->invitation, sizeof attempt->invitation,
                          anchor->self + offsetof(struct anchor, invitation)) > 0 &&
                   pwrite(trace_attach->memory, &no_error, sizeof no_error,
                          anchor->self + offsetof(struct anchor, error)) > 0 &&
                   pwrite(trace_attach->memory, attempt->probes, strlen(attempt->probes) + 1,
                          anchor->self + offsetof(struct anchor, probes)) > 0 &&
                   set_asked(trace_attach, anchor, GATE_INVITED);
    g_autoptr(GError) error = NULL;
    if (invited && *attempt->probes &&
        !probe_gates_raise(trace_attach->process.tid, attempt->probes, &attempt->matched, &error) &&
        error->code != ESRCH)
        attempt->failed(attempt->context, trace_attach->process.pid, error->message);
    return invited;
}

static bool recorder_is_alive(uint64_t address)
{
    int socket = usp_sys_connect_recorder(address);
    if (socket >= 0)
        close(socket);
    return socket != -ECONNREFUSED;
}

static void fetch_pool(const struct trace_attach *trace_attach, int number)
{
    g_autofree char *name = g_strdup_printf("fd/%d", number);
    int fd = open_in_proc(trace_attach, name, O_PATH);
    if (fd < 0)
        return;
    trace_attach->attempt->found_pool(trace_attach->attempt->context, trace_attach->process.pid,
                                      fd);
    close(fd);
}

/* Returns whether the library has joined, or has said why it cannot. */
static bool take_answer(const struct trace_attach *trace_attach, const struct seen_at *seen)
{
    const struct attempt *attempt = trace_attach->attempt;
    if (seen->gate & GATE_ASKED)
        return false;
    if (seen->anchor.joined == attempt->invitation.address && seen->gate & GATE_RECORDER) {
        if (seen->anchor.fd >= 0)
            fetch_pool(trace_attach, seen->anchor.fd);
        return true;
    }
    if (!seen->is_ours || !seen->anchor.error)
        return false;
    g_autofree char *cause =
        g_strdup_printf("it cannot make a trace buffer: %s", g_strerror(seen->anchor.error));
    attempt->failed(attempt->context, trace_attach->process.pid, cause);
    return true;
}

/* Returns whether to look at this anchor again. */
static bool pursue_anchor(struct trace_attach *trace_attach, uint64_t address)
{
    struct seen_at seen;
    int problem = look_at(trace_attach, address, &seen);
    if (problem == ESRCH)
        trace_attach->code_size = 0;
    if (problem)
        return problem == EAGAIN;
    if (take_answer(trace_attach, &seen))
        return false;
    if (seen.is_ours && seen.gate & GATE_INVITED)
        return true;
    if (!seen.is_ours && seen.gate & ~GATE_OWN &&
        recorder_is_alive(seen.anchor.invitation.address)) {
        trace_attach->attempt->failed(trace_attach->attempt->context, trace_attach->process.pid,
                                      "another recorder is taking them");
        trace_attach->due = clock_now() + SECOND;
        return true;
    }
    return invite(trace_attach, &seen.anchor);
}

/* A number that changes with the size of the program and its libraries, or 0 if they have gone. */
static uint64_t read_code_size(const struct trace_attach *trace_attach)
{
    char status[16384];
    int fd = open_in_proc(trace_attach, "status", O_RDONLY);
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
static uint64_t measure_code(struct trace_attach *trace_attach)
{
    uint64_t size = read_code_size(trace_attach);
    g_autoptr(GArray) threads = size ? NULL : process_threads(trace_attach->process.pid);
    for (guint i = 0; !size && i < threads->len; i++) {
        trace_attach->process.tid = g_array_index(threads, pid_t, i);
        size = read_code_size(trace_attach);
    }
    return size;
}

/* A process that cannot be read cannot be sampled either, and the recorder says so. */
static void search_image(struct trace_attach *trace_attach)
{
    forget_image(trace_attach);
    trace_attach->memory = open_in_proc(trace_attach, "mem", O_RDWR);
    if (trace_attach->memory < 0)
        return;
    g_autoptr(GArray) mappings = process_mappings(&trace_attach->process);
    g_autoptr(GArray) notes =
        loaded_pointer_notes(trace_attach->memory, mappings, ANCHOR_NOTE_NAME);
    trace_attach->anchors = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < notes->len; i++) {
        const struct pointer_note *note = &g_array_index(notes, struct pointer_note, i);
        if (note->type == ANCHOR_NOTE_TYPE)
            g_array_append_val(trace_attach->anchors, note->address);
    }
    trace_attach->attempt->has_met_library |= trace_attach->anchors->len > 0;
}

uint64_t trace_attach_try(struct trace_attach *trace_attach, uint64_t now)
{
    if (now < trace_attach->due)
        return trace_attach->due;
    uint64_t code_size = measure_code(trace_attach);
    if (!code_size)
        return NEVER;
    if (code_size != trace_attach->code_size) {
        trace_attach->code_size = code_size;
        trace_attach->changed_at = now;
        search_image(trace_attach);
    }
    for (guint i = trace_attach->anchors ? trace_attach->anchors->len : 0; i-- > 0;)
        if (!pursue_anchor(trace_attach, g_array_index(trace_attach->anchors, uint64_t, i)))
            g_array_remove_index_fast(trace_attach->anchors, i);
    if (trace_attach->anchors && trace_attach->anchors->len == 0)
        forget_image(trace_attach);

    uint64_t longest = trace_attach->anchors ? WAIT_FOR_ANSWER : LONGEST_WAIT;
    uint64_t wait = CLAMP(now - trace_attach->changed_at, SHORTEST_WAIT, longest);
    /* So that all quiet processes share one waking. */
    uint64_t due = now + wait - (wait == LONGEST_WAIT ? now % wait : 0);
    return trace_attach->due = MAX(trace_attach->due, due);
}

void trace_attach_finish(struct trace_attach *trace_attach)
{
    for (guint i = 0; trace_attach->anchors && i < trace_attach->anchors->len; i++) {
        struct seen_at seen;
        if (look_at(trace_attach, g_array_index(trace_attach->anchors, uint64_t, i), &seen) == 0 &&
            !take_answer(trace_attach, &seen) && seen.is_ours)
            set_asked(trace_attach, &seen.anchor, 0);
    }
}
