#include "collect/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/error.h"
#include "collect/inbox.h"
#include "collect/prospect.h"
#include "collect/source.h"

enum {
    MAX_WARNINGS = 8
};

struct collector {
    usp_fxt_writer *writer;
    struct invitation invitation;
    struct inbox *inbox;
    GHashTable *prospects; /* pid to struct prospect */
    GPtrArray *sources;
    struct timebase timebase; /* for new sources to start from, as their events precede them */
    uint64_t lost[LOSS_REASONS];
    struct collector_loss losses[LOSS_REASONS + 1];
    char *warnings[MAX_WARNINGS + 1];
};

Collector *collector_new(usp_fxt_writer *writer, GError **error)
{
    struct invitation invitation;
    struct inbox *inbox = NULL;
    if (getrandom(&invitation, sizeof invitation, 0) == sizeof invitation)
        inbox = inbox_new(invitation.address);
    if (!inbox) {
        error_set(error, errno, "cannot listen for spans: %s", g_strerror(errno));
        return NULL;
    }
    Collector *collector = g_new(Collector, 1);
    *collector = (Collector){
        .writer = writer,
        .invitation = invitation,
        .inbox = inbox,
        .prospects = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)prospect_free),
        .sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free),
    };
    usp_timebase_mark_now(&collector->timebase);
    return collector;
}

static void close_sources(Collector *collector)
{
    for (guint i = 0; i < collector->sources->len; i++)
        source_close(collector->sources->pdata[i]);
}

void collector_free(Collector *collector)
{
    if (!collector)
        return;
    g_hash_table_unref(collector->prospects);
    inbox_free(collector->inbox);
    close_sources(collector);
    g_ptr_array_unref(collector->sources);
    for (char **warning = collector->warnings; *warning; warning++)
        g_free(*warning);
    g_free(collector);
}

char **collector_environ(const Collector *collector, char **environment)
{
    g_autofree char *value = g_strdup_printf("%" PRIx64 ":%" PRIx64, collector->invitation.address,
                                             collector->invitation.secret);
    return g_environ_setenv(environment, RECORDER_VARIABLE, value, TRUE);
}

void collector_notice(Collector *collector, pid_t pid)
{
    struct prospect *prospect = g_hash_table_lookup(collector->prospects, GINT_TO_POINTER(pid));
    if (prospect)
        prospect_changed(prospect);
    else
        g_hash_table_insert(collector->prospects, GINT_TO_POINTER(pid),
                            prospect_new(pid, collector->invitation));
}

static void warn(void *context, pid_t pid, const char *cause)
{
    Collector *collector = context;
    char *line = g_strdup_printf("spans of process %d are missing: %s", pid, cause);
    guint count = g_strv_length(collector->warnings);
    if (count < MAX_WARNINGS && !g_strv_contains(collector_warnings(collector), line))
        collector->warnings[count] = line;
    else
        g_free(line);
}

static void adopt_pool(void *context, pid_t pid, int fd)
{
    Collector *collector = context;
    for (guint i = 0; i < collector->sources->len; i++)
        if (source_is_file(collector->sources->pdata[i], fd))
            return;
    g_autoptr(GError) error = NULL;
    struct source *source = source_new(pid, fd, collector->invitation.secret, collector->writer,
                                       &collector->timebase, &error);
    if (source)
        g_ptr_array_add(collector->sources, source);
    else
        warn(collector, pid, error->message);
}

static gboolean pursue(gpointer pid G_GNUC_UNUSED, gpointer prospect, gpointer collector)
{
    return !prospect_pursue(prospect, &(struct prospect_listener){adopt_pool, warn, collector});
}

static void finish_source(Collector *collector, guint index)
{
    struct source *source = collector->sources->pdata[index];
    if (source_was_abandoned(source)) {
        warn(collector, source_pid(source), "it stopped tracing while the recorder was stalled");
        collector_notice(collector, source_pid(source));
    }
    source_finish(source, collector->lost);
    g_ptr_array_remove_index_fast(collector->sources, index);
}

bool collector_drain(Collector *collector)
{
    g_hash_table_foreach_remove(collector->prospects, pursue, collector);
    inbox_receive(collector->inbox, adopt_pool, collector);
    usp_timebase_mark_now(&collector->timebase);

    bool more = false;
    for (guint i = collector->sources->len; i-- > 0;) {
        struct source *source = collector->sources->pdata[i];
        if (source_drain(source))
            more = true;
        else if (source_has_ended(source))
            finish_source(collector, i);
    }
    return more;
}

void collector_finish(Collector *collector)
{
    g_hash_table_foreach_remove(collector->prospects, pursue, collector);
    g_hash_table_remove_all(collector->prospects);
    inbox_close(collector->inbox, adopt_pool, collector);
    /* All at once, so that no program's buffer overflows while another's is being written. */
    close_sources(collector);
    while (collector->sources->len > 0)
        finish_source(collector, 0);

    struct collector_loss *loss = collector->losses;
    for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++)
        if (collector->lost[reason] > 0)
            *loss++ = (struct collector_loss){usp_loss_name(reason), collector->lost[reason]};
}

const struct collector_loss *collector_losses(const Collector *collector)
{
    return collector->losses;
}

const char *const *collector_warnings(const Collector *collector)
{
    return (const char *const *)collector->warnings;
}
