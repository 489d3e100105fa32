/*
 * A setting makes files appear under the id of any process that the command starts, in folders that
 * only /proc can tell, and only while that process lives. It may live too briefly to be sampled. So
 * a thread sweeps over our descendants whenever such a file appears in /tmp, and now and then for
 * those that have a /tmp of their own. A byproduct goes at once, before the program can trip over
 * it; a journal, when its process or the recording has ended.
 *
 * Processes that outlive us keep the settings, and pass them on. For them the sweeping goes on in a
 * process of its own, which ends when they have.
 */
#include "record/setup.h"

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
#include "record/litter.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)
#define IDLE_SWEEP_INTERVAL SECOND /* while no process is known to have such files */
#define OPT_OUT "--no-setup adds nothing"

enum {
    IDLE_SHARE = 100, /* of the time, one part in this goes to sweeps that nothing called for */
    SETTING_COUNT = 2,
};

static const struct launch_setting *const settings[SETTING_COUNT] = {&node_setting,
                                                                     &dotnet_setting};

struct member {
    struct litter *litter[SETTING_COUNT];
};

struct setup {
    char *added[SETTING_COUNT];
    bool was_used[SETTING_COUNT];
    GHashTable *family; /* a pid to its struct member */
    bool is_recording, has_litter;
    int watcher, stop;
    GThread *thread;
    GMutex lock; /* held for a sweep */
};

static void free_member(void *value)
{
    struct member *member = value;
    for (int i = 0; i < SETTING_COUNT; i++)
        g_clear_pointer(&member->litter[i], litter_free);
    g_free(member);
}

struct setup *setup_new(GStrv *environment, char **command)
{
    struct setup setup = {.is_recording = true, .watcher = -1, .stop = -1};
    bool has_added = false;
    for (int i = 0; i < SETTING_COUNT; i++)
        has_added |= (setup.added[i] = settings[i]->apply(environment, command)) != NULL;
    if (!has_added)
        return NULL;
    setup.family = g_hash_table_new_full(NULL, NULL, NULL, free_member);
    return g_memdup2(&setup, sizeof setup);
}

/* Queues the children that are new to the family. Gives a thread that is alive, or 0. */
static pid_t adopt_children(struct setup *setup, pid_t pid, GQueue *unswept)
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
            if (g_hash_table_contains(setup->family, child))
                continue;
            g_hash_table_insert(setup->family, child, g_new0(struct member, 1));
            g_queue_push_head(unswept, child);
        }
    }
    return alive;
}

static void sweep_member(struct setup *setup, struct member *member, struct process process)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (!member->litter[i] && setup->added[i] && process.tid)
            member->litter[i] = litter_find(&process, settings[i], setup->added[i]);
        struct litter *litter = member->litter[i];
        if (!litter)
            continue;
        setup->has_litter = true;
        if (process.tid)
            litter_follow(litter, &process, setup->watcher);
        litter_remove(litter, setup->is_recording && process.tid);
        setup->was_used[i] |= litter->is_recognised;
    }
}

static void sweep(struct setup *setup)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&setup->lock);
    GQueue unswept = G_QUEUE_INIT;
    GHashTableIter family;
    g_hash_table_iter_init(&family, setup->family);
    for (void *pid; g_hash_table_iter_next(&family, &pid, NULL);)
        g_queue_push_tail(&unswept, pid);
    adopt_children(setup, getpid(), &unswept);

    for (void *key; (key = g_queue_pop_head(&unswept));) {
        pid_t pid = GPOINTER_TO_INT(key), alive = adopt_children(setup, pid, &unswept);
        sweep_member(setup, g_hash_table_lookup(setup->family, key), (struct process){pid, alive});
        if (!alive)
            g_hash_table_remove(setup->family, key);
    }
}

static bool may_be_litter(const char *name)
{
    for (int i = 0; i < SETTING_COUNT; i++)
        for (size_t j = 0; j < G_N_ELEMENTS(settings[i]->prefixes); j++)
            if (settings[i]->prefixes[j] && g_str_has_prefix(name, settings[i]->prefixes[j]))
                return true;
    return false;
}

static bool has_news(int watcher)
{
    _Alignas(struct inotify_event) char events[4096];
    ssize_t size = read(watcher, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (struct inotify_event *)(events + at);
        if (event->len == 0 || may_be_litter(event->name))
            return true;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return false;
}

/* False if it was told to stop. */
static bool wait_for_news(const struct setup *setup, uint64_t deadline)
{
    struct pollfd sources[] = {{setup->stop, POLLIN}, {setup->watcher, POLLIN}};
    for (uint64_t now; (now = clock_now()) < deadline;) {
        poll(sources, G_N_ELEMENTS(sources), (int)((deadline - now) / MILLISECOND + 1));
        if (sources[0].revents || (sources[1].revents && has_news(setup->watcher)))
            break;
    }
    return !sources[0].revents;
}

static void *keep_sweeping(void *context)
{
    struct setup *setup = context;
    uint64_t interval = SWEEP_INTERVAL;
    while (wait_for_news(setup, clock_now() + interval) &&
           (setup->is_recording || g_hash_table_size(setup->family) > 0)) {
        uint64_t started = clock_now();
        sweep(setup);
        bool is_idle = setup->is_recording && !setup->has_litter;
        interval = MAX(is_idle ? IDLE_SWEEP_INTERVAL : SWEEP_INTERVAL,
                       (clock_now() - started) * IDLE_SHARE);
    }
    return NULL;
}

void setup_watch(struct setup *setup)
{
    if (!setup)
        return;
    setup->stop = eventfd(0, EFD_CLOEXEC);
    setup->watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(setup->watcher, "/tmp", IN_CREATE);
    setup->thread = thread_start("sweeper", keep_sweeping, setup);
}

void setup_report(struct setup *setup, struct tally *tally)
{
    if (!setup)
        return;
    sweep(setup);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&setup->lock);
    g_autoptr(GString) variables = g_string_new(NULL);
    g_autoptr(GString) runtimes = g_string_new(NULL);
    bool has_said = false;
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *added = setup->added[i], *joint = variables->len ? " and " : "";
        if (setup->was_used[i]) {
            g_autofree char *notice =
                g_strdup_printf("added %s for %s (" OPT_OUT ")", added, settings[i]->runtime);
            tally_notice(tally, notice);
            has_said = true;
        } else if (added) {
            g_string_append_printf(variables, "%s%.*s", joint, (int)strcspn(added, "="), added);
            g_string_append_printf(runtimes, "%s%s", joint, settings[i]->runtime);
        }
    }
    g_autofree char *unused =
        g_strdup_printf("set %s, read only by %s (" OPT_OUT ")", variables->str, runtimes->str);
    if (!has_said)
        tally_notice(tally, unused);
}

static bool is_needed(struct setup *setup, int fd)
{
    GHashTableIter family;
    g_hash_table_iter_init(&family, setup->family);
    for (void *value; g_hash_table_iter_next(&family, NULL, &value);)
        for (int i = 0; i < SETTING_COUNT; i++) {
            const struct litter *litter = ((struct member *)value)->litter[i];
            if (litter && litter_holds(litter, fd))
                return true;
        }
    return fd == setup->watcher;
}

/* Lets go of the terminal, the working directory and any pipe whose reader waits for its end. */
static void detach(struct setup *setup)
{
    setsid();
    prctl(PR_SET_NAME, "unspool-sweeper");
    G_GNUC_UNUSED int ignored = chdir("/");
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    g_autoptr(GArray) unneeded = g_array_new(FALSE, FALSE, sizeof(int));
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        int fd = (int)g_ascii_strtoll(name, NULL, 10);
        if (!is_needed(setup, fd))
            g_array_append_val(unneeded, fd);
    }
    g_clear_pointer(&descriptors, g_dir_close);
    for (guint i = 0; i < unneeded->len; i++)
        close(g_array_index(unneeded, int, i));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void stay_behind(struct setup *setup)
{
    pid_t sweeper = fork();
    if (sweeper == 0) {
        detach(setup);
        keep_sweeping(setup);
        _exit(0);
    }
    if (sweeper > 0)
        say("the command has left processes running; until they end, process %d removes the files "
            "that those settings make them write",
            sweeper);
}

void setup_finish(struct setup *setup)
{
    if (!setup)
        return;
    if (setup->thread) {
        eventfd_write(setup->stop, 1);
        g_thread_join(setup->thread);
        close(setup->stop);
        setup->stop = -1;
        setup->is_recording = false;
        sweep(setup);
        if (g_hash_table_size(setup->family) > 0)
            stay_behind(setup);
        close(setup->watcher);
    }
    g_hash_table_unref(setup->family);
    for (int i = 0; i < SETTING_COUNT; i++)
        g_free(setup->added[i]);
    g_free(setup);
}
