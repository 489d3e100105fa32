/*
 * A probe could be attached to a file in every process, and the hits of strangers dropped; but they
 * would all pay for the trap. So each is attached to one process, and a new process or library has
 * to be noticed before it fires. A thread does nothing else, ahead of any ordinary one if it may.
 *
 * The dynamic loader waits for this thread after each load (on_load, in probes.bpf.c). Nothing can
 * hold a child that has just been forked, short of stopping it, so its first moments go unseen.
 * Their hits cannot be counted, since no program of ours runs for them; their time is.
 *
 * The kernel ties a link to the process's main thread, and sets no new traps once that has exited.
 * Another thread takes its place only by calling exec, and the links are then made anew.
 */
#include "collect/bpf_attacher.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "collect/bpf_follower.h"

enum {
    MAX_CLOSERS = 32 /* closing a link waits for the kernel's readers, and such waits overlap */
};

struct link {
    const struct probed_file *file;
    int fd; /* or -1 */
};

struct attached_process {
    pid_t pid;
    GArray *links;
};

struct attacher {
    struct probe_sites *sites;
    struct follower *follower;
    struct hold_controls *holds;
    struct bpf_ring knocks;
    const struct command *command;

    GThread *thread;
    GThreadPool *closers;
    GAsyncQueue *newcomers, *warnings;
    int alarm;
    int should_stop;
    int last_failure;
    uint64_t news_time;          /* of what the follower is telling of */
    _Atomic uint64_t blind_time; /* from forks until their probes were attached */
    uint64_t told_milliseconds;
};

static const char *explain(int failure)
{
    if (failure == EOWNERDEAD)
        return "the kernel cannot, once the process's main thread has exited";
    return failure == EINVAL ? "the kernel refuses; they need Linux 6.6" : g_strerror(failure);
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

/* A link outlasts exec and dlclose, and takes effect again if its file comes back. */
static void attach(struct attacher *self, struct attached_process *process,
                   const struct probed_file *file)
{
    if (!file)
        return;
    for (guint i = 0; i < process->links->len; i++)
        if (g_array_index(process->links, struct link, i).file == file)
            return;
    struct link link = {file, probed_file_attach(file, process->pid)};
    if (link.fd < 0)
        warn_of_failure(self, file, errno);
    g_array_append_val(process->links, link);
}

static void attach_as_parent(struct attacher *self, struct attached_process *child,
                             const struct attached_process *parent, bool loaders)
{
    for (guint i = 0; parent && i < parent->links->len; i++) {
        const struct probed_file *file = g_array_index(parent->links, struct link, i).file;
        if (probed_file_is_loader(file) == loaders)
            attach(self, child, file);
    }
}

static void note_time(void *context, uint64_t time)
{
    ((struct attacher *)context)->news_time = time;
}

static void *started(void *context, struct process id, void *parent)
{
    struct attacher *self = context;
    struct attached_process *process = g_new(struct attached_process, 1);
    *process = (struct attached_process){id.pid, g_array_new(FALSE, FALSE, sizeof(struct link))};
    attach_as_parent(self, process, parent, false); /* first, as they may fire at once */
    if (process->links->len > 0)
        self->blind_time += clock_now() - self->news_time;
    attach_as_parent(self, process, parent, true);
    return process;
}

static void close_link(void *fd_plus_one, void *unused G_GNUC_UNUSED)
{
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

static void ended(void *context, void *state)
{
    struct attacher *self = context;
    struct attached_process *process = state;
    for (guint i = 0; i < process->links->len; i++) {
        int fd = g_array_index(process->links, struct link, i).fd;
        if (fd >= 0)
            g_thread_pool_push(self->closers, GINT_TO_POINTER(fd + 1), NULL);
    }
    g_array_unref(process->links);
    g_free(process);
}

/* An old link would repeat the hits of a new one, so those of probes are closed here and now. */
static void replace_links(void *context, void *state)
{
    struct attacher *self = context;
    struct attached_process *process = state, *before = g_memdup2(process, sizeof *process);
    process->links = g_array_new(FALSE, FALSE, sizeof(struct link));
    attach_as_parent(self, process, before, true);
    guint loaders = process->links->len;
    for (guint i = 0; i < before->links->len; i++) {
        struct link *link = &g_array_index(before->links, struct link, i);
        if (link->fd >= 0 && !probed_file_is_loader(link->file))
            close(g_steal_fd(&link->fd));
    }
    attach_as_parent(self, process, before, false);
    if (process->links->len > loaders)
        self->blind_time += clock_now() - self->news_time;
    ended(self, before);
}

static void warn_if_headless(struct attacher *self, struct process thread,
                             const struct probed_file *file)
{
    if (thread.tid != thread.pid &&
        process_thread_has_exited(&(struct process){thread.pid, thread.pid}) &&
        !process_thread_has_exited(&thread))
        warn_of_failure(self, file, EOWNERDEAD);
}

static void mapped(void *context, void *state, struct process thread, const struct mapping *mapping,
                   uint64_t time G_GNUC_UNUSED)
{
    struct attacher *self = context;
    const struct probed_file *file = probe_sites_of(self->sites, &thread, mapping, SITES_OF_PROBES);
    attach(self, state, file);
    attach(self, state, probe_sites_of(self->sites, &thread, mapping, SITES_OF_LOADER));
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
        if (poll(sources, G_N_ELEMENTS(sources), -1) > 0 && sources[0].revents)
            eventfd_read(self->alarm, &(eventfd_t){0});
    }
    return NULL;
}

struct attacher *attacher_new(const struct capture_plan *plan, const struct bpf_programs *programs,
                              struct probe_sites *sites, GError **error)
{
    struct attacher *self = g_new(struct attacher, 1);
    *self = (struct attacher){
        .sites = sites,
        .holds = bpf_programs_map(programs, "holds"),
        .command = plan->command,
        .newcomers = g_async_queue_new(),
        .warnings = g_async_queue_new_full(g_free),
        .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    struct follower_client client = {self,   started,       ended,     NULL,
                                     mapped, read_mappings, note_time, replace_links};
    if (!self->holds ||
        !bpf_ring_open(&self->knocks, bpf_programs_fd(programs, "knocks"), COPY_PAGE))
        error_set(error, errno, "cannot map BPF's memory: %s", g_strerror(errno));
    else if ((self->follower = follower_new(plan, client, true, error)))
        return self;
    attacher_free(self);
    return NULL;
}

void attacher_start(struct attacher *self)
{
    self->closers = g_thread_pool_new(close_link, NULL, MAX_CLOSERS, FALSE, NULL);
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

uint64_t attacher_take_blind_time(struct attacher *self)
{
    uint64_t before = self->told_milliseconds;
    self->told_milliseconds = (self->blind_time + MILLISECOND - 1) / MILLISECOND;
    return self->told_milliseconds - before;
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
        munmap(self->holds, COPY_PAGE);
    }
    g_clear_pointer(&self->follower, follower_free);
    if (self->closers)
        g_thread_pool_free(self->closers, FALSE, TRUE);
    bpf_ring_close(&self->knocks);
    g_async_queue_unref(self->newcomers);
    g_async_queue_unref(self->warnings);
    close(self->alarm);
    g_free(self);
}
