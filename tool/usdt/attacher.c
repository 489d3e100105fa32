/*
 * A probe could be attached to a file in every process, and the hits of strangers dropped; but they
 * would all pay for the trap. So each is attached to one process, and a new process or library has
 * to be noticed before it fires. A thread does nothing else, ahead of any ordinary one if it may.
 *
 * The dynamic loader waits for this thread after each load (on_load, in probes.bpf.c). Nothing can
 * hold a child that has just been forked, short of stopping it, so its first moments go unseen.
 * Their hits cannot be counted, since no program of ours runs for them; their time is.
 *
 * The kernel ties a link to one thread (links.h). Where that must be the main one, another
 * takes its place only by calling exec. Where it need not, the links move to a thread that lives
 * on.
 */
#include "usdt/attacher.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/page_size.h"
#include "base/thread.h"
#include "usdt/closer.h"
#include "usdt/follower.h"
#include "usdt/static_probes.h"

struct attachment {
    const struct probed_file *file;
    GArray *links; /* of descriptors */
};

struct attached_process {
    struct process anchor; /* the thread that its links are tied to */
    GArray *attachments;
    uint64_t held_since;  /* when its loader began to wait for us, or NEVER */
    uint64_t blind_until; /* what has been counted already */
};

struct attacher {
    struct probe_sites *sites;
    enum link_kind kind;
    struct follower *follower;
    struct hold_controls *holds;
    struct bpf_ring knocks;
    const struct command *command;

    GThread *thread;
    struct closer *closer;
    GAsyncQueue *newcomers, *warnings;
    int alarm;
    int should_stop;
    int last_failure;
    uint64_t news_time; /* of what the follower is telling of */
    _Atomic uint64_t blind_time[BLINDNESS_COUNT];
    uint64_t told_milliseconds[BLINDNESS_COUNT];
};

static const char *explain(int failure)
{
    if (failure == EOWNERDEAD)
        return "the kernel cannot, once the process's main thread has exited";
    if (failure == EAGAIN)
        return "processes end faster than this kernel can detach from them; record fewer processes "
               "or probes, or use Linux 6.10";
    if (failure == EOPNOTSUPP)
        return "the kernel has no uprobes (CONFIG_UPROBE_EVENTS)";
    if (failure == EMFILE)
        return "there are no descriptors left; raise `ulimit -Hn`";
    return g_strerror(failure);
}

static void warn_of_failure(struct attacher *self, const struct probed_file *file, int failure)
{
    if (failure == ESRCH || failure == self->last_failure)
        return;
    self->last_failure = failure;
    g_async_queue_push(self->warnings,
                       g_strdup_printf("static probes are missing: cannot attach to %s: %s",
                                       probed_file_path(file), explain(failure)));
}

static struct attachment *attachment_at(const struct attached_process *process, guint index)
{
    return &g_array_index(process->attachments, struct attachment, index);
}

/* True if it is new. A link outlasts exec and dlclose, and works again if its file comes back. */
static bool attach(struct attacher *self, struct attached_process *process,
                   const struct probed_file *file)
{
    if (!file)
        return false;
    for (guint i = 0; i < process->attachments->len; i++)
        if (attachment_at(process, i)->file == file)
            return false;
    struct attachment attachment = {file, g_array_new(FALSE, FALSE, sizeof(int))};
    closer_make_way(self->closer);
    int failure = closer_is_behind(self->closer) ? EAGAIN
                                                 : links_open(self->kind, probed_file_places(file),
                                                              process->anchor, attachment.links);
    if (failure)
        warn_of_failure(self, file, failure);
    else if (probed_file_is_loader(file))
        process->held_since = MIN(process->held_since, clock_now());
    g_array_append_val(process->attachments, attachment);
    return true;
}

static bool attach_as_parent(struct attacher *self, struct attached_process *child,
                             const struct attached_process *parent, bool loaders)
{
    bool has_any = false;
    for (guint i = 0; parent && i < parent->attachments->len; i++) {
        const struct probed_file *file = attachment_at(parent, i)->file;
        if (probed_file_is_loader(file) == loaders)
            has_any |= attach(self, child, file);
    }
    return has_any;
}

static void note_time(void *context, uint64_t time)
{
    ((struct attacher *)context)->news_time = time;
}

static void count_blind_time(struct attacher *self, struct attached_process *process,
                             enum blindness kind)
{
    uint64_t since = MAX(self->news_time, process->blind_until);
    process->blind_until = clock_now();
    self->blind_time[kind] += process->blind_until - since;
}

static bool is_dying(struct process thread)
{
    enum {
        FLAGS = 7, /* fields of `stat`, counted from the name */
        PENDING = 29,
        PF_EXITING = 0x4,
        PF_SIGNALED = 0x400,
    };
    g_autofree char *stat = process_file(&thread, "stat", NULL);
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(after_name ? after_name : "", " ", 0);
    return g_strv_length(fields) <= PENDING ||
           g_ascii_strtoull(fields[FLAGS], NULL, 10) & (PF_EXITING | PF_SIGNALED) ||
           g_ascii_strtoull(fields[PENDING], NULL, 10) >> (SIGKILL - 1) & 1;
}

/* The oldest thread that is not on its way out, as all are when a process exits. 0 if none. */
static pid_t find_survivor(pid_t pid, pid_t ended)
{
    g_autoptr(GArray) threads = process_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        struct process thread = {pid, g_array_index(threads, pid_t, i)};
        if (thread.tid != ended && !is_dying(thread))
            return thread.tid;
    }
    return 0;
}

static struct attached_process unattached(struct process anchor)
{
    return (struct attached_process){anchor, g_array_new(FALSE, FALSE, sizeof(struct attachment)),
                                     NEVER};
}

static void *started(void *context, struct process id, void *parent)
{
    struct attacher *self = context;
    struct attached_process *process = g_new(struct attached_process, 1);
    if (self->kind == LINK_PER_PLACE && !parent)
        id.tid = find_survivor(id.pid, 0) ?: id.tid;
    *process = unattached(id);
    if (attach_as_parent(self, process, parent, false)) /* first, as they may fire at once */
        count_blind_time(self, process, BLIND_TO_PROCESS);
    attach_as_parent(self, process, parent, true);
    return process;
}

static void detach(struct attacher *self, struct attached_process *process)
{
    closer_make_way(self->closer);
    for (guint i = 0; i < process->attachments->len; i++)
        closer_take(self->closer, attachment_at(process, i)->links);
    g_array_unref(process->attachments);
}

static void ended(void *context, void *state)
{
    detach(context, state);
    g_free(state);
}

static void close_links_of_probes(struct attached_process *process)
{
    for (guint i = 0; i < process->attachments->len; i++) {
        struct attachment *attachment = attachment_at(process, i);
        if (probed_file_is_loader(attachment->file))
            continue;
        for (guint j = 0; j < attachment->links->len; j++)
            close(g_array_index(attachment->links, int, j));
        g_array_set_size(attachment->links, 0);
    }
}

/* Old links that still work would repeat the hits of new ones, so they are closed here and now. */
static void move_links(struct attacher *self, struct attached_process *process, pid_t tid,
                       bool old_ones_work)
{
    struct attached_process before = *process;
    *process = unattached((struct process){before.anchor.pid, tid});
    process->blind_until = before.blind_until;
    attach_as_parent(self, process, &before, true);
    if (old_ones_work)
        close_links_of_probes(&before);
    if (attach_as_parent(self, process, &before, false))
        count_blind_time(self, process, BLIND_TO_PROCESS);
    detach(self, &before);
}

static void main_thread_replaced(void *context, void *state)
{
    struct attached_process *process = state;
    move_links(context, process, process->anchor.pid, true);
}

static void thread_ended(void *context, void *state, pid_t tid)
{
    struct attacher *self = context;
    struct attached_process *process = state;
    if (self->kind != LINK_PER_PLACE || tid != process->anchor.tid)
        return;
    pid_t survivor = find_survivor(process->anchor.pid, tid);
    if (survivor)
        move_links(self, process, survivor, false);
}

static void warn_if_headless(struct attacher *self, struct process thread,
                             const struct probed_file *file)
{
    if (self->kind == LINK_PER_FILE && thread.tid != thread.pid &&
        process_thread_has_exited(&(struct process){thread.pid, thread.pid}) &&
        !process_thread_has_exited(&thread))
        warn_of_failure(self, file, EOWNERDEAD);
}

static void mapped(void *context, void *state, struct process thread, const struct mapping *mapping,
                   uint64_t time)
{
    struct attacher *self = context;
    struct attached_process *process = state;
    const struct probed_file *file = probe_sites_of(self->sites, &thread, mapping, SITES_OF_PROBES);
    if (attach(self, process, file) && time) {
        const volatile struct hold_controls *holds = self->holds;
        if (time < process->held_since)
            count_blind_time(self, process, BLIND_TO_PROCESS);
        else if (holds->gave_up_at > holds->attached_until)
            count_blind_time(self, process, BLIND_TO_LIBRARY);
    }
    attach(self, process, probe_sites_of(self->sites, &thread, mapping, SITES_OF_LOADER));
    if (file)
        warn_if_headless(self, thread, file);
}

static void read_mappings(void *context, void *state, struct process thread)
{
    g_autoptr(GArray) mappings = process_mappings(&thread);
    for (guint i = 0; i < mappings->len; i++)
        if (g_array_index(mappings, struct mapping, i).executable)
            mapped(context, state, thread, &g_array_index(mappings, struct mapping, i), 0);
}

/*
 * A command that has yet to exec is a copy of us, and will most likely use the same loader. In case
 * it has another or none, its own file is attached beforehand too.
 */
static void await_command(struct attacher *self)
{
    struct process process = {self->command->pid, self->command->pid};
    void *state = follower_state(self->follower, process.pid);
    if (!state)
        return;
    g_autoptr(GArray) mappings = process_mappings(&process);
    for (guint i = 0; i < mappings->len; i++)
        attach(self, state,
               probe_sites_of(self->sites, &process, &g_array_index(mappings, struct mapping, i),
                              SITES_OF_LOADER));
    g_autofree char *path = g_find_program_in_path(self->command->name);
    struct stat file;
    if (path && stat(path, &file) == 0)
        mapped(self, state, process,
               &(struct mapping){.inode = file.st_ino, .path = path, .device = file.st_dev}, 0);
}

static void do_round(struct attacher *self)
{
    struct engine *engine = follower_engine(self->follower);
    bpf_ring_drain(&self->knocks, NEVER, NULL, NULL);
    uint64_t now = clock_now();
    engine->ops->run(engine);
    __atomic_store_n(&self->holds->attached_until, now, __ATOMIC_RELEASE);
    for (pid_t pid; (pid = GPOINTER_TO_INT(g_async_queue_try_pop(self->newcomers)));)
        engine->ops->add(engine, (struct process){pid, pid}, NULL);
}

static void *run_thread(void *context)
{
    struct attacher *self = context;
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){1});
    struct pollfd sources[] = {{self->alarm, POLLIN},
                               {self->knocks.fd, POLLIN},
                               {follower_engine(self->follower)->fd, POLLIN}};
    while (!g_atomic_int_get(&self->should_stop)) {
        do_round(self);
        if (poll(sources, G_N_ELEMENTS(sources), closer_resume(self->closer)) > 0 &&
            sources[0].revents)
            eventfd_read(self->alarm, &(eventfd_t){0});
    }
    return NULL;
}

struct attacher *attacher_new(const struct capture_plan *plan, const struct bpf_programs *programs,
                              struct probe_sites *sites, enum link_kind kind, GError **error)
{
    if (!links_are_allowed(kind)) {
        error_set(error, EACCES,
                  STATIC_PROBES_USER " needs root, or CAP_SYS_ADMIN, before Linux 6.10");
        return NULL;
    }
    struct attacher *self = g_new(struct attacher, 1);
    *self = (struct attacher){
        .sites = sites,
        .kind = kind,
        .holds = bpf_programs_map(programs, "holds"),
        .command = plan->command,
        .newcomers = g_async_queue_new(),
        .warnings = g_async_queue_new_full(g_free),
        .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    struct follower_client client = {self,        started,       ended,     NULL,
                                     mapped,      read_mappings, note_time, main_thread_replaced,
                                     thread_ended};
    if (!self->holds ||
        !bpf_ring_open(&self->knocks, bpf_programs_fd(programs, "knocks"), page_size()))
        error_set(error, errno, "cannot map BPF's memory: %s", g_strerror(errno));
    else if ((self->follower = follower_new(plan, client, true, error)))
        return self;
    attacher_free(self);
    return NULL;
}

void attacher_start(struct attacher *self)
{
    self->closer = closer_new(self->kind);
    struct engine *engine = follower_engine(self->follower);
    engine->ops->start(engine);
    if (self->command->pid)
        await_command(self);
    self->thread = thread_start("attacher", run_thread, self);
}

void attacher_add(struct attacher *self, pid_t pid)
{
    g_async_queue_push(self->newcomers, GINT_TO_POINTER(pid));
    eventfd_write(self->alarm, 1);
}

uint64_t attacher_take_blind_time(struct attacher *self, enum blindness kind)
{
    uint64_t before = self->told_milliseconds[kind];
    self->told_milliseconds[kind] = (self->blind_time[kind] + MILLISECOND - 1) / MILLISECOND;
    return self->told_milliseconds[kind] - before;
}

char *attacher_next_warning(struct attacher *self)
{
    return g_async_queue_try_pop(self->warnings);
}

void attacher_free(struct attacher *self)
{
    g_atomic_int_set(&self->should_stop, true);
    eventfd_write(self->alarm, 1);
    g_clear_pointer(&self->thread, g_thread_join);
    if (self->holds) {
        __atomic_store_n(&self->holds->attached_until, NEVER, __ATOMIC_RELEASE);
        munmap(self->holds, page_size());
    }
    g_clear_pointer(&self->follower, follower_free);
    g_clear_pointer(&self->closer, closer_free);
    bpf_ring_close(&self->knocks);
    g_async_queue_unref(self->newcomers);
    g_async_queue_unref(self->warnings);
    close(self->alarm);
    g_free(self);
}
