#include "capture/malloc/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/malloc/guest.h"
#include "capture/malloc/library.h"
#include "process/inbox.h"

#define CALLER_DELAY (200 * MICROSECOND) /* between connecting and sending */

struct malloc_sampler {
    struct inbox *inbox; /* or NULL */
    int library;         /* a descriptor, or -1 */
    GHashTable *guests;  /* by pid */
    int failure;         /* the first errno that has kept a process out */
    bool has_said_failure, has_said[OMISSION_COUNT];
    struct host host;
};

static GStrv append(GStrv environment, char *entry)
{
    guint count = g_strv_length(environment);
    environment = g_renew(char *, environment, count + 2);
    environment[count] = entry;
    environment[count + 1] = NULL;
    return environment;
}

static void invite(struct malloc_sampler *self, const struct preload *preload, const char *program,
                   GStrv *environment)
{
    char found[PATH_MAX];
    enum omission omission =
        usp_preload_judge(preload, usp_preload_search(program, found), *environment);
    if (omission > OMITS_SILENTLY)
        self->host.omitted[omission] = g_path_get_basename(program);
    if (omission)
        return;
    const char *others = usp_preload_lookup(*environment, "LD_PRELOAD=");
    *environment = append(*environment,
                          g_strdup_printf(PRELOAD_VARIABLE "=%" PRIx64 ":%" PRIx64 ":%" PRIx64
                                                           ":%" PRIx64 ":%" PRIx64 ":%s",
                                          preload->invitation.address, preload->invitation.secret,
                                          preload->interval, preload->loader.device,
                                          preload->loader.inode, preload->library));
    *environment =
        append(*environment, g_strconcat("LD_PRELOAD=", preload->library, ":", others, NULL));
}

struct malloc_sampler *malloc_sampler_new(uint64_t interval, const char *program,
                                          GStrv *environment)
{
    struct malloc_sampler *self = g_new0(struct malloc_sampler, 1);
    self->guests = g_hash_table_new(NULL, NULL);
    host_lock(&self->host);
    g_autofree char *library = malloc_library_path(&self->library);
    mapping_offer_file(self->library);
    struct preload preload = {.interval = interval, malloc_library_loader(), library};
    struct invitation *invitation = &preload.invitation;
    if (library && getrandom(invitation, sizeof *invitation, 0) == sizeof *invitation)
        self->inbox = inbox_new(invitation->address);
    self->host.secret = invitation->secret;
    if (self->inbox)
        invite(self, &preload, program, environment);
    else
        self->failure = errno;
    return self;
}

void malloc_sampler_free(struct malloc_sampler *self)
{
    if (!self)
        return;
    while (self->host.threads > 0)
        g_cond_wait(&self->host.thread_has_ended, &self->host.lock);
    g_mutex_unlock(&self->host.lock);
    g_clear_pointer(&self->inbox, inbox_free);
    mapping_offer_file(-1);
    if (self->library >= 0)
        close(self->library);
    for (enum omission omission = 0; omission < OMISSION_COUNT; omission++)
        g_free(self->host.omitted[omission]);
    g_hash_table_unref(self->guests);
    g_free(self);
}

void malloc_sampler_connect(struct malloc_sampler *self, struct sink *sink)
{
    if (self)
        self->host.sink = sink;
}

bool malloc_sampler_covers(const struct malloc_sampler *self, pid_t pid)
{
    const struct guest *guest =
        self ? g_hash_table_lookup(self->guests, GINT_TO_POINTER(pid)) : NULL;
    return guest && guest_samples_malloc(guest);
}

int malloc_sampler_fd(const struct malloc_sampler *self)
{
    return self && self->inbox ? inbox_fd(self->inbox) : -1;
}

static void admit(void *context, pid_t pid, int fd)
{
    struct malloc_sampler *self = context;
    struct guest *guest = guest_new(&self->host, pid, fd);
    if (!guest) {
        if (!self->failure && errno != EINVAL)
            self->failure = errno;
        return;
    }
    struct guest *before_exec = g_hash_table_lookup(self->guests, GINT_TO_POINTER(pid));
    if (before_exec) {
        guest_release_all(before_exec);
        guest_dismiss(before_exec);
    }
    g_hash_table_insert(self->guests, GINT_TO_POINTER(pid), guest);
}

uint64_t malloc_sampler_admit(struct malloc_sampler *self)
{
    return self && self->inbox && inbox_receive(self->inbox, admit, self)
               ? clock_now() + CALLER_DELAY
               : NEVER;
}

void malloc_sampler_lend_sink(struct malloc_sampler *self)
{
    if (self)
        g_mutex_unlock(&self->host.lock);
}

void malloc_sampler_reclaim_sink(struct malloc_sampler *self)
{
    if (self)
        host_lock(&self->host);
}

static gboolean drain_guest(void *pid G_GNUC_UNUSED, void *guest, void *context G_GNUC_UNUSED)
{
    guest_drain(guest);
    if (!guest_has_left(guest))
        return false;
    guest_end_threads(guest);
    guest_dismiss(guest);
    return true;
}

void malloc_sampler_drain(struct malloc_sampler *self)
{
    if (self)
        g_hash_table_foreach_remove(self->guests, drain_guest, NULL);
}

static gboolean dismiss_guest(void *pid G_GNUC_UNUSED, void *guest, void *context G_GNUC_UNUSED)
{
    guest_dismiss(guest);
    return true;
}

void malloc_sampler_stop(struct malloc_sampler *self)
{
    if (!self || !self->inbox)
        return;
    inbox_close(self->inbox, admit, self);
    g_hash_table_foreach_remove(self->guests, dismiss_guest, NULL);
    g_clear_pointer(&self->inbox, inbox_free);
}

static const char *explain_failure(int failure)
{
    return failure == EPROTO   ? MALLOC_LIBRARY " is of another version"
           : failure == ENOENT ? MALLOC_LIBRARY " is not installed"
           : failure == EUSERS ? "there were too many at once"
                               : g_strerror(failure);
}

char *malloc_sampler_take_notice(struct malloc_sampler *self)
{
    if (self && self->failure && !self->has_said_failure) {
        self->has_said_failure = true;
        return g_strconcat(
            "malloc is not sampled in some processes: ", explain_failure(self->failure), NULL);
    }
    for (enum omission omission = 0; self && omission < OMISSION_COUNT; omission++) {
        if (self->host.omitted[omission] && !self->has_said[omission]) {
            self->has_said[omission] = true;
            return malloc_library_explain(omission, self->host.omitted[omission]);
        }
    }
    return NULL;
}
