#include "spans/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/rate_limit.h"
#include "process/inbox.h"
#include "spans/pool_reader.h"
#include "spans/trace_attach.h"

#define DRAIN_INTERVAL (10 * MILLISECOND)

struct collector {
    struct diagnostics *diagnostics;
    struct attempt attempt;
    struct inbox *inbox; /* NULL if `failure` says why there is none */
    int failure;

    GQueue pending_attaches; /* in the order in which to look at them */
    GHashTable *followed;    /* their pids */
    struct rate_limit rate_limit;

    GPtrArray *readers;
    struct timebase timebase; /* for new sources to start from, as their events precede them */
    bool has_written;
};

static void warn(void *context, pid_t pid, const char *cause)
{
    struct collector *collector = context;
    diagnostics_warn(collector->diagnostics, pid, "spans and probes of process %d are missing: %s",
                     pid, cause);
}

static void adopt_pool(void *context, pid_t pid, int fd)
{
    struct collector *collector = context;
    for (guint i = 0; i < collector->readers->len; i++)
        if (pool_reader_is_file(collector->readers->pdata[i], fd))
            return;
    g_autoptr(GError) error = NULL;
    struct pool_reader *reader =
        pool_reader_new(pid, fd, collector->attempt.invitation.secret, collector->diagnostics,
                        &collector->timebase, &error);
    if (reader)
        g_ptr_array_add(collector->readers, reader);
    else
        warn(collector, pid, error->message);
    collector->attempt.has_met_library = true;
}

struct collector *collector_new(const char *probes, struct diagnostics *diagnostics)
{
    struct collector *collector = g_new(struct collector, 1);
    *collector = (struct collector){
        .diagnostics = diagnostics,
        .attempt = {.probes = probes, adopt_pool, warn, collector},
        .followed = g_hash_table_new(NULL, NULL),
        .readers = g_ptr_array_new_with_free_func((GDestroyNotify)pool_reader_free),
    };
    struct invitation *invitation = &collector->attempt.invitation;
    if (getrandom(invitation, sizeof *invitation, 0) == sizeof *invitation)
        collector->inbox = inbox_new(invitation->address);
    collector->failure = collector->inbox ? 0 : errno;
    usp_timebase_mark_now(&collector->timebase);
    return collector;
}

void collector_free(struct collector *collector)
{
    g_queue_clear_full(&collector->pending_attaches, (GDestroyNotify)trace_attach_free);
    g_hash_table_unref(collector->followed);
    g_clear_pointer(&collector->inbox, inbox_free);
    g_ptr_array_unref(collector->readers);
    g_free(collector);
}

char **collector_environ(const struct collector *collector, char **environment)
{
    const struct attempt *attempt = &collector->attempt;
    g_autofree char *value =
        g_strdup_printf("%" PRIx64 ":%" PRIx64 ":%s", attempt->invitation.address,
                        attempt->invitation.secret, attempt->probes);
    return g_environ_setenv(environment, RECORDER_VARIABLE, value, TRUE);
}

bool collector_follow(struct collector *collector, pid_t pid)
{
    struct trace_attach *trace_attach =
        g_hash_table_contains(collector->followed, GINT_TO_POINTER(pid))
            ? NULL
            : trace_attach_new(pid, &collector->attempt);
    if (!trace_attach)
        return false;
    g_hash_table_insert(collector->followed, GINT_TO_POINTER(pid), trace_attach);
    g_queue_push_head(&collector->pending_attaches, trace_attach);
    return true;
}

GArray *collector_processes(const struct collector *collector)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    for (const GList *link = collector->pending_attaches.head; link; link = link->next)
        g_array_append_vals(pids, &(pid_t){trace_attach_pid(link->data)}, 1);
    return pids;
}

/* However many processes there are, they take only a share of our time, and each gets its turn. */
static uint64_t try_attaches(struct collector *collector)
{
    uint64_t due = NEVER;
    for (guint left = collector->pending_attaches.length; left > 0; left--) {
        uint64_t now = clock_now();
        if (!rate_limit_allows(&collector->rate_limit, now))
            return now + DRAIN_INTERVAL;
        struct trace_attach *trace_attach = g_queue_pop_head(&collector->pending_attaches);
        uint64_t next = trace_attach_try(trace_attach, now);
        if (next == NEVER) {
            g_hash_table_remove(collector->followed,
                                GINT_TO_POINTER(trace_attach_pid(trace_attach)));
            trace_attach_free(trace_attach);
        } else {
            g_queue_push_tail(&collector->pending_attaches, trace_attach);
        }
        due = MIN(due, next);
        rate_limit_spend(&collector->rate_limit, now);
    }
    return due;
}

static void finish_pool_reader(struct collector *collector, guint index)
{
    struct pool_reader *reader = collector->readers->pdata[index];
    pid_t pid = pool_reader_pid(reader);
    if (pool_reader_was_abandoned(reader))
        warn(collector, pid, "it stopped tracing while the recorder was stalled");
    /* It may have to be invited again, even if its code looks the same. */
    struct trace_attach *trace_attach =
        g_hash_table_lookup(collector->followed, GINT_TO_POINTER(pid));
    if (trace_attach)
        trace_attach_changed(trace_attach);
    collector->attempt.matched |= pool_reader_matches(reader);
    pool_reader_finish(reader);
    collector->has_written |= pool_reader_has_written(reader);
    g_ptr_array_remove_index_fast(collector->readers, index);
}

uint64_t collector_run(struct collector *collector)
{
    if (!collector->inbox)
        return NEVER;
    uint64_t due = try_attaches(collector);
    bool awaits_callers = inbox_receive(collector->inbox, adopt_pool, collector);
    usp_timebase_mark_now(&collector->timebase);
    if (awaits_callers || collector_has_pools(collector))
        due = MIN(due, clock_now() + (awaits_callers ? MILLISECOND : DRAIN_INTERVAL));

    uint64_t now = clock_now();
    for (guint i = collector->readers->len; i-- > 0;) {
        struct pool_reader *reader = collector->readers->pdata[i];
        if (pool_reader_can_wait(reader, now))
            continue;
        bool has_more = pool_reader_drain(reader);
        collector->has_written |= pool_reader_has_written(reader);
        if (has_more)
            due = 0;
        else if (pool_reader_has_ended(reader))
            finish_pool_reader(collector, i);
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
    const struct attempt *attempt = &collector->attempt;
    g_auto(GStrv) patterns = g_strsplit(attempt->probes, ",", 0);
    for (unsigned i = 0; patterns[i]; i++)
        if (!((attempt->matched | matched_static) >> i & 1))
            diagnostics_warn(
                collector->diagnostics, 0, "no probe matched --probe '%s'; %s%s", patterns[i],
                attempt->has_met_library || !obstacle ? ""
                                                      : "the program did not load libunspool, and ",
                obstacle ?: "`unspool probes -p PID` lists those that a program has");
}

void collector_finish(struct collector *collector)
{
    if (!collector->inbox) {
        diagnostics_warn(collector->diagnostics, 0,
                         "spans and probes are missing: cannot listen for them: %s",
                         g_strerror(collector->failure));
        return;
    }
    for (struct trace_attach *trace_attach;
         (trace_attach = g_queue_pop_head(&collector->pending_attaches));) {
        trace_attach_finish(trace_attach);
        trace_attach_free(trace_attach);
    }
    g_hash_table_remove_all(collector->followed);
    inbox_close(collector->inbox, adopt_pool, collector);
    /* All at once, so that no program's buffer overflows while another's is being written. */
    for (guint i = 0; i < collector->readers->len; i++)
        pool_reader_close(collector->readers->pdata[i]);
    while (collector_has_pools(collector))
        finish_pool_reader(collector, 0);
}

bool collector_has_pools(const struct collector *collector)
{
    return collector->readers->len > 0;
}

bool collector_has_written(const struct collector *collector)
{
    return collector->has_written;
}
