/*
 * A setting makes files appear under the id of any process that the command starts, in folders that
 * only /proc can tell, and only while that process lives. It may live too briefly to be sampled. So
 * a thread sweeps over our descendants whenever such a file appears in /tmp, and now and then for
 * those that have a /tmp of their own. A byproduct goes at once, before the program can trip over
 * it; a JIT log, when its process or the recording has ended.
 *
 * Processes that outlive us keep the settings, and pass them on. For them the sweeping goes on in a
 * process of its own, which ends when they have.
 */
#include "launch/sweeper.h"

#include <elf.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "launch/leftovers.h"
#include "runtimes/runtime.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)
#define IDLE_SWEEP_INTERVAL SECOND /* while no process is known to have such files */

enum {
    IDLE_SHARE = 100, /* of the time, one part in this goes to sweeps that nothing called for */
};

struct sweeper {
    GArray *added;
    GHashTable *family; /* a pid to an array: its leftovers, or NULL, for each added setting */
    bool is_recording, has_leftovers;
    int watcher, stop;
    GThread *thread;
    GMutex lock; /* held for a sweep */
};

static struct added_setting *added_at(const struct sweeper *self, guint index)
{
    return &g_array_index(self->added, struct added_setting, index);
}

static void free_leftovers(void *leftovers)
{
    if (leftovers)
        leftovers_free(leftovers);
}

static GPtrArray *member_new(const struct sweeper *self)
{
    GPtrArray *member = g_ptr_array_new_with_free_func(free_leftovers);
    g_ptr_array_set_size(member, (int)self->added->len);
    return member;
}

/* Queues the children that are new to the family. Gives a thread that is alive, or 0. */
static pid_t adopt_children(struct sweeper *self, pid_t pid, GQueue *unswept)
{
    pid_t alive = 0;
    g_autoptr(GArray) threads = process_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        struct process thread = {pid, g_array_index(threads, pid_t, i)};
        if (!alive && process_auxiliary(&thread, AT_PAGESZ))
            alive = thread.tid;
        g_autoptr(GArray) children = process_children(&thread);
        for (guint j = 0; j < children->len; j++) {
            void *child = GINT_TO_POINTER(g_array_index(children, pid_t, j));
            if (g_hash_table_contains(self->family, child))
                continue;
            g_hash_table_insert(self->family, child, member_new(self));
            g_queue_push_head(unswept, child);
        }
    }
    return alive;
}

static void sweep_member(struct sweeper *self, GPtrArray *member, struct process process)
{
    for (guint i = 0; i < member->len; i++) {
        struct added_setting *added = added_at(self, i);
        if (!member->pdata[i] && process.tid)
            member->pdata[i] = leftovers_find(&process, added->setting, added->text);
        struct leftovers *leftovers = member->pdata[i];
        if (!leftovers)
            continue;
        self->has_leftovers = true;
        if (process.tid)
            leftovers_follow(leftovers, &process, self->watcher);
        leftovers_remove(leftovers, self->is_recording && process.tid);
        if (leftovers->is_recognised)
            g_atomic_int_set(&added->was_used, true);
    }
}

void sweeper_sweep(struct sweeper *self)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    GQueue unswept = G_QUEUE_INIT;
    GHashTableIter family;
    g_hash_table_iter_init(&family, self->family);
    for (void *pid; g_hash_table_iter_next(&family, &pid, NULL);)
        g_queue_push_tail(&unswept, pid);
    adopt_children(self, getpid(), &unswept);

    for (void *key; (key = g_queue_pop_head(&unswept));) {
        pid_t pid = GPOINTER_TO_INT(key), alive = adopt_children(self, pid, &unswept);
        sweep_member(self, g_hash_table_lookup(self->family, key), (struct process){pid, alive});
        if (!alive)
            g_hash_table_remove(self->family, key);
    }
}

static bool may_be_leftovers(const char *name)
{
    FOR_EACH_RUNTIME (runtime)
        for (size_t i = 0; runtime->setting && i < G_N_ELEMENTS(runtime->setting->prefixes); i++)
            if (runtime->setting->prefixes[i] &&
                g_str_has_prefix(name, runtime->setting->prefixes[i]))
                return true;
    return false;
}

static bool has_news(int watcher)
{
    _Alignas(struct inotify_event) char events[4096];
    ssize_t size = read(watcher, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (struct inotify_event *)(events + at);
        if (event->len == 0 || may_be_leftovers(event->name))
            return true;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return false;
}

/* False if it was told to stop. */
static bool wait_for_news(const struct sweeper *self, uint64_t deadline)
{
    struct pollfd sources[] = {{self->stop, POLLIN}, {self->watcher, POLLIN}};
    for (uint64_t now; (now = clock_now()) < deadline;) {
        poll(sources, G_N_ELEMENTS(sources), (int)((deadline - now) / MILLISECOND + 1));
        if (sources[0].revents || (sources[1].revents && has_news(self->watcher)))
            break;
    }
    return !sources[0].revents;
}

static void *keep_sweeping(void *context)
{
    struct sweeper *self = context;
    uint64_t interval = SWEEP_INTERVAL;
    while (wait_for_news(self, clock_now() + interval) &&
           (self->is_recording || g_hash_table_size(self->family) > 0)) {
        uint64_t started = clock_now();
        sweeper_sweep(self);
        bool is_idle = self->is_recording && !self->has_leftovers;
        interval = MAX(is_idle ? IDLE_SWEEP_INTERVAL : SWEEP_INTERVAL,
                       (clock_now() - started) * IDLE_SHARE);
    }
    return NULL;
}

struct sweeper *sweeper_start(GArray *added)
{
    struct sweeper *self = g_new(struct sweeper, 1);
    *self = (struct sweeper){
        .added = added,
        .family = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .is_recording = true,
        .watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
        .stop = eventfd(0, EFD_CLOEXEC),
    };
    inotify_add_watch(self->watcher, "/tmp", IN_CREATE);
    self->thread = thread_start("sweeper", keep_sweeping, self);
    return self;
}

static bool is_needed(struct sweeper *self, int fd)
{
    GHashTableIter family;
    g_hash_table_iter_init(&family, self->family);
    for (void *member; g_hash_table_iter_next(&family, NULL, &member);)
        for (guint i = 0; i < self->added->len; i++) {
            const struct leftovers *leftovers = g_ptr_array_index((GPtrArray *)member, i);
            if (leftovers && leftovers_holds(leftovers, fd))
                return true;
        }
    return fd == self->watcher;
}

/* Lets go of the terminal, the working directory and any pipe whose reader waits for its end. */
static void detach(struct sweeper *self)
{
    setsid();
    prctl(PR_SET_NAME, "unspool-sweeper");
    G_GNUC_UNUSED int ignored = chdir("/");
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    g_autoptr(GArray) unneeded = g_array_new(FALSE, FALSE, sizeof(int));
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        int fd = (int)g_ascii_strtoll(name, NULL, 10);
        if (!is_needed(self, fd))
            g_array_append_val(unneeded, fd);
    }
    g_clear_pointer(&descriptors, g_dir_close);
    for (guint i = 0; i < unneeded->len; i++)
        close(g_array_index(unneeded, int, i));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void stay_behind(struct sweeper *self)
{
    pid_t sweeper = fork();
    if (sweeper == 0) {
        detach(self);
        keep_sweeping(self);
        _exit(0);
    }
    if (sweeper > 0)
        say("the command has left processes running; until they end, process %d removes the files "
            "that those settings make them write",
            sweeper);
}

void sweeper_finish(struct sweeper *self)
{
    eventfd_write(self->stop, 1);
    g_thread_join(self->thread);
    close(self->stop);
    self->stop = -1;
    self->is_recording = false;
    sweeper_sweep(self);
    if (g_hash_table_size(self->family) > 0)
        stay_behind(self);
    close(self->watcher);
    g_hash_table_unref(self->family);
    g_free(self);
}
