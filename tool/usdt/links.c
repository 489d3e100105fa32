/*
 * From Linux 6.6, one link covers all the places in a file. At first its filter passed only a
 * process's main thread, and the change that mended that (in 6.10, and in some earlier series) also
 * began to refuse a negative pid, which is how it can be told.
 *
 * Elsewhere each place takes a perf event, which needs CAP_SYS_ADMIN and is slow to close. The
 * event names one thread, but its program runs for all that share that thread's memory. It must
 * not be inherited: the kernel would read the file's name again, from the forking program's memory.
 */
#include "usdt/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "usdt/hits.h"

#define UPROBE_EVENT_TYPE "/sys/bus/event_source/devices/uprobe/type"

enum {
    ATTACH_UPROBE_MULTI = 48,
    SEMAPHORE_SHIFT = 32, /* in an event's `config` */
};

/* As in union bpf_attr, whose headers may be older than the kernel. */
struct file_request {
    uint32_t program, target, type, flags;
    const void *path, *offsets, *semaphores, *cookies;
    uint32_t count, uprobe_flags;
    pid_t pid;
};

static int link_file(struct file_request request)
{
    g_assert(request.pid != 0); /* which would mean every process */
    request.type = ATTACH_UPROBE_MULTI;
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request,
                        offsetof(struct file_request, pid) + sizeof request.pid);
}

/* No link can be made to a folder, so the only question is what the kernel objects to first. */
static int objection_to(int program, pid_t pid)
{
    link_file((struct file_request){program, .path = "/", &(uint64_t){0}, .count = 1, .pid = pid});
    return errno;
}

enum link_kind link_kind_here(void)
{
    const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
    struct bpf_prog_load_opts options = {sizeof options,
                                         .expected_attach_type = link_attach_type(LINK_PER_FILE)};
    int program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "MIT", nothing, G_N_ELEMENTS(nothing), &options);
    if (program < 0)
        return LINK_PER_PLACE;
    bool works = objection_to(program, getpid()) == EBADF && objection_to(program, -1) == EINVAL;
    close(program);
    return works ? LINK_PER_FILE : LINK_PER_PLACE;
}

/* The kernel checks the privilege before it finds that the event names no file. */
bool links_are_allowed(enum link_kind kind)
{
    long type = kind == LINK_PER_PLACE ? kernel_setting(UPROBE_EVENT_TYPE, -1) : -1;
    struct perf_event_attr attributes = {.size = sizeof attributes, .type = type};
    return type < 0 || syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0) >= 0 ||
           errno != EACCES;
}

int link_attach_type(enum link_kind kind)
{
    return kind == LINK_PER_FILE ? ATTACH_UPROBE_MULTI : 0;
}

static int keep(int link, GArray *links)
{
    if (link < 0)
        return errno;
    g_array_append_val(links, link);
    return 0;
}

static int link_each_place(const struct places *places, const char *path, const uint64_t *cookies,
                           pid_t tid, GArray *links)
{
    long type = kernel_setting(UPROBE_EVENT_TYPE, -1);
    int failure = type < 0 ? EOPNOTSUPP : 0;
    for (guint i = 0; i < places->offsets->len && !failure; i++) {
        struct perf_event_attr attributes = {
            .size = sizeof attributes,
            .type = type,
            .config = g_array_index(places->semaphores, uint64_t, i) << SEMAPHORE_SHIFT,
            .uprobe_path = (uintptr_t)path,
            .probe_offset = g_array_index(places->offsets, uint64_t, i),
        };
        int event =
            (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0)
            return errno;
        struct bpf_link_create_opts options = {sizeof options, .perf_event.bpf_cookie = cookies[i]};
        failure = keep(bpf_link_create(places->program, event, BPF_PERF_EVENT, &options), links);
        close(event); /* the link holds it */
    }
    return failure;
}

int links_open(enum link_kind kind, const struct places *places, struct process thread,
               GArray *links)
{
    g_assert(thread.pid > 0 && thread.tid > 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", places->file);
    g_autofree uint64_t *cookies = g_new(uint64_t, places->ids->len);
    for (guint i = 0; i < places->ids->len; i++)
        cookies[i] =
            (uint64_t)thread.pid << COOKIE_PID_SHIFT | g_array_index(places->ids, uint64_t, i);
    if (kind == LINK_PER_PLACE)
        return link_each_place(places, path, cookies, thread.tid, links);
    return keep(link_file((struct file_request){places->program, .path = path,
                                                places->offsets->data, places->semaphores->data,
                                                cookies, places->offsets->len, .pid = thread.pid}),
                links);
}
