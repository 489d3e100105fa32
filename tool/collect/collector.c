#include "collect/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/ration.h"
#include "collect/inbox.h"
#include "collect/prospect.h"
#include "collect/source.h"

#define DRAIN_INTERVAL (10 * MILLISECOND)

struct collector {
    struct logbook *logbook;
    struct courtship courtship;
    struct inbox *inbox; /* NULL if `failure` says why there is none */
    int failure;

    GQueue prospects;     /* in the order in which to look at them */
    GHashTable *followed; /* their pids */
    struct ration ration;

    GPtrArray *sources;
    struct timebase timebase; /* for new sources to start from, as their events precede them */
    bool has_written;
};

static void warn(void *context, pid_t pid, const char *cause)
{
    struct collector *collector = context;
    logbook_warn(collector->logbook, pid, "spans and probes of process %d are missing: %s", pid,
                 cause);
}

static void adopt_pool(void *context, pid_t pid, int fd)
{
    struct collector *collector = context;
    for (guint i = 0; i < collector->sources->len; i++)
        if (source_is_file(collector->sources->pdata[i], fd))
            return;
    g_autoptr(GError) error = NULL;
    struct source *source = source_new(pid, fd, collector->courtship.invitation.secret,
                                       collector->logbook, &collector->timebase, &error);
    if (source)
        g_ptr_array_add(collector->sources, source);
    else
        warn(collector, pid, error->message);
    collector->courtship.has_met_library = true;
}

struct collector *collector_new(const char *probes, struct logbook *logbook)
{
    struct collector *collector = g_new(struct collector, 1);
    *collector = (struct collector){
        .logbook = logbook,
        .courtship = {.probes = probes, adopt_pool, warn, collector},
        .followed = g_hash_table_new(NULL, NULL),
        .sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free),
    };
    struct invitation *invitation = &collector->courtship.invitation;
    if (getrandom(invitation, sizeof *invitation, 0) == sizeof *invitation)
        collector->inbox = inbox_new(invitation->address);
    collector->failure = collector->inbox ? 0 : errno;
    usp_timebase_mark_now(&collector->timebase);
    return collector;
}

void collector_free(struct collector *collector)
{
    g_queue_clear_full(&collector->prospects, (GDestroyNotify)prospect_free);
    g_hash_table_unref(collector->followed);
    g_clear_pointer(&collector->inbox, inbox_free);
    g_ptr_array_unref(collector->sources);
    g_free(collector);
}

char **collector_environ(const struct collector *collector, char **environment)
{
    const struct courtship *courtship = &collector->courtship;
    g_autofree char *value =
        g_strdup_printf("%" PRIx64 ":%" PRIx64 ":%s", courtship->invitation.address,
                        courtship->invitation.secret, courtship->probes);
    return g_environ_setenv(environment, RECORDER_VARIABLE, value, TRUE);
}

bool collector_follow(struct collector *collector, pid_t pid)
{
    struct prospect *prospect = g_hash_table_contains(collector->followed, GINT_TO_POINTER(pid))
                                    ? NULL
                                    : prospect_new(pid, &collector->courtship);
    if (!prospect)
        return false;
    g_hash_table_insert(collector->followed, GINT_TO_POINTER(pid), prospect);
    g_queue_push_head(&collector->prospects, prospect);
    return true;
}

GArray *collector_processes(const struct collector *collector)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (const GList *link = collector->prospects.head; link; link = link->next)
        g_array_append_vals(pids, &(pid_t){prospect_pid(link->data)}, 1);
    return pids;
}

/* However many processes there are, they take only a share of our time, and each gets its turn. */
static uint64_t pursue_prospects(struct collector *collector)
{
    uint64_t due = NEVER;
    for (guint left = collector->prospects.length; left > 0; left--) {
        uint64_t now = clock_now();
        if (!ration_allows(&collector->ration, now))
            return now + DRAIN_INTERVAL;
        struct prospect *prospect = g_queue_pop_head(&collector->prospects);
        uint64_t next = prospect_pursue(prospect, now);
        if (next == NEVER) {
            g_hash_table_remove(collector->followed, GINT_TO_POINTER(prospect_pid(prospect)));
            prospect_free(prospect);
        } else {
            g_queue_push_tail(&collector->prospects, prospect);
        }
        due = MIN(due, next);
        ration_spend(&collector->ration, now);
    }
    return due;
}

static void finish_source(struct collector *collector, guint index)
{
    struct source *source = collector->sources->pdata[index];
    pid_t pid = source_pid(source);
    if (source_was_abandoned(source))
        warn(collector, pid, "it stopped tracing while the recorder was stalled");
    /* It may have to be invited again, even if its code looks the same. */
    struct prospect *prospect = g_hash_table_lookup(collector->followed, GINT_TO_POINTER(pid));
    if (prospect)
        prospect_changed(prospect);
    collector->courtship.matched |= source_matches(source);
    source_finish(source);
    collector->has_written |= source_has_written(source);
    g_ptr_array_remove_index_fast(collector->sources, index);
}

uint64_t collector_run(struct collector *collector)
{
    if (!collector->inbox)
        return NEVER;
    uint64_t due = pursue_prospects(collector);
    bool awaits_callers = inbox_receive(collector->inbox, adopt_pool, collector);
    usp_timebase_mark_now(&collector->timebase);
    if (awaits_callers || collector_has_sources(collector))
        due = MIN(due, clock_now() + (awaits_callers ? MILLISECOND : DRAIN_INTERVAL));

    for (guint i = collector->sources->len; i-- > 0;) {
        struct source *source = collector->sources->pdata[i];
        bool has_more = source_drain(source);
        collector->has_written |= source_has_written(source);
        if (has_more)
            due = 0;
        else if (source_has_ended(source))
            finish_source(collector, i);
    }
    return due;
}

int collector_fd(const struct collector *collector)
{
    return collector->inbox ? inbox_fd(collector->inbox) : -1;
}

void collector_warn_of_unmatched(const struct collector *collector, uint64_t matched_static,
                                 const char *obstacle)
{
    const struct courtship *courtship = &collector->courtship;
    g_auto(GStrv) patterns = g_strsplit(courtship->probes, ",", 0);
    for (unsigned i = 0; patterns[i]; i++)
        if (!((courtship->matched | matched_static) >> i & 1))
            logbook_warn(collector->logbook, 0, "no probe matched --probe '%s'; %s%s", patterns[i],
                         courtship->has_met_library || !obstacle
                             ? ""
                             : "the program did not load libunspool, and ",
                         obstacle ?: "`unspool probes -p PID` lists those that a program has");
}

void collector_finish(struct collector *collector)
{
    if (!collector->inbox) {
        logbook_warn(collector->logbook, 0,
                     "spans and probes are missing: cannot listen for them: %s",
                     g_strerror(collector->failure));
        return;
    }
    for (struct prospect *prospect; (prospect = g_queue_pop_head(&collector->prospects));) {
        prospect_conclude(prospect);
        prospect_free(prospect);
    }
    g_hash_table_remove_all(collector->followed);
    inbox_close(collector->inbox, adopt_pool, collector);
    /* All at once, so that no program's buffer overflows while another's is being written. */
    for (guint i = 0; i < collector->sources->len; i++)
        source_close(collector->sources->pdata[i]);
    while (collector_has_sources(collector))
        finish_source(collector, 0);
}

bool collector_has_sources(const struct collector *collector)
{
    return collector->sources->len > 0;
}

bool collector_has_written(const struct collector *collector)
{
    return collector->has_written;
}
