/*
 * Each recording is turned into requests as soon as it comes, even while another is being sent, so
 * that the backlog is compact and holds on to no deleted file.
 */
#include "output/push/pusher.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/push/backlog.h"
#include "output/push/libcurl.h"
#include "profile/carry.h"

#define FIRST_DELAY SECOND
#define LONGEST_DELAY (64 * SECOND)
#define LAST_CHANCE (5 * SECOND) /* for the whole backlog, once the recording has ended */
#define TIME_PER_MEGABYTE SECOND /* that is added to it */

enum {
    MAX_UNREAD = 32,
    REQUEST_TIMEOUT_SECONDS = 30,
};

struct pusher {
    struct pyroscope *server;
    struct curl_slist *headers;
    CURL *easy;
    CURLM *multi;

    GThread *thread;    /* started by the first recording */
    GAsyncQueue *inbox; /* descriptors plus one */
    int is_ending, should_stop, has_stopped;
    int unread; /* recordings that came faster than they could be read */

    /* The thread's. */
    struct backlog backlog;
    Profile *last_period; /* for its live blocks; or NULL */
    uint64_t delay, retry_at;
    char *trouble; /* with the last request, or NULL */
};

/* The reply is not shown, since a proxy's may repeat the request's headers. */
static size_t discard(char *bytes G_GNUC_UNUSED, size_t size, size_t count,
                      void *context G_GNUC_UNUSED)
{
    return size * count;
}

Pusher *pusher_new(const struct push_options *options, GError **error)
{
    struct pyroscope *server = pyroscope_new(options, error);
    if (!server || !libcurl_load(error)) {
        g_clear_pointer(&server, pyroscope_free);
        return NULL;
    }
    Pusher *self = g_new(Pusher, 1);
    *self = (Pusher){server, curl.slist_append(NULL, "Expect:"), curl.easy_init(),
                     curl.multi_init(), .inbox = g_async_queue_new()};
    for (guint i = 0; i < server->headers->len; i++)
        self->headers = curl.slist_append(self->headers, server->headers->pdata[i]);
    curl.easy_setopt(self->easy, CURLOPT_HTTPHEADER, self->headers);
    curl.easy_setopt(self->easy, CURLOPT_USERAGENT, "unspool/" UNSPOOL_VERSION);
    curl.easy_setopt(self->easy, CURLOPT_WRITEFUNCTION, discard);
    curl.easy_setopt(self->easy, CURLOPT_TIMEOUT, (long)REQUEST_TIMEOUT_SECONDS);
    curl.easy_setopt(self->easy, CURLOPT_NOSIGNAL, 1L);
    if (g_getenv("SSL_CERT_FILE"))
        curl.easy_setopt(self->easy, CURLOPT_CAINFO, g_getenv("SSL_CERT_FILE"));
    return self;
}

void pusher_free(Pusher *self)
{
    curl.easy_cleanup(self->easy);
    curl.multi_cleanup(self->multi);
    curl.slist_free_all(self->headers);
    pyroscope_free(self->server);
    g_async_queue_unref(self->inbox);
    g_clear_pointer(&self->last_period, profile_free);
    g_free(self->trouble);
    g_free(self);
}

static void make_request(Pusher *self, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Profile) profile = profile_load_samples(path, NULL);
    close(fd);
    if (!profile) {
        g_atomic_int_inc(&self->unread);
        return;
    }
    profile_carry_blocks(profile, self->last_period, 0);
    g_clear_pointer(&self->last_period, profile_free);
    g_autoptr(GArray) parts = pyroscope_parts(profile);
    if (parts->len > 0)
        backlog_add(&self->backlog, pyroscope_url(self->server, profile), parts);
    if (profile->has_blocks)
        self->last_period = g_steal_pointer(&profile);
}

static void begin_sending(Pusher *self)
{
    const struct request *request = backlog_begin(&self->backlog);
    GBytes *body = request->part.body;
    curl.easy_setopt(self->easy, CURLOPT_URL, request->period->url);
    curl.easy_setopt(self->easy, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
    curl.easy_setopt(self->easy, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(body));
    curl.multi_add_handle(self->multi, self->easy);
}

static const char *advice_for(long status)
{
    if (status == 401 || status == 403)
        return "check " AUTH_VARIABLE ", --push-auth and --push-tenant";
    if (status == 404 || status == 405 || status / 100 == 3)
        return "check the address";
    if (status == 413 || status == 429)
        return "raise its limits, or lower -F";
    return "see its log";
}

/* Speaks only of changes, so that a log stays short however long the trouble lasts. */
static void note_trouble(Pusher *self, char *trouble)
{
    if (trouble && g_strcmp0(trouble, self->trouble) != 0)
        say("cannot push to %s: %s", self->server->endpoint, trouble);
    else if (!trouble && self->trouble)
        say("pushing to %s again; %" PRIu64 " periods lost so far", self->server->endpoint,
            self->backlog.lost + g_atomic_int_get(&self->unread));
    g_free(self->trouble);
    self->trouble = trouble;
}

/* A server that was given all of it and has merely been slow would count it twice. */
static bool may_have_arrived(Pusher *self, CURLcode result)
{
    curl_off_t uploaded = 0;
    curl.easy_getinfo(self->easy, CURLINFO_SIZE_UPLOAD_T, &uploaded);
    return result == CURLE_OPERATION_TIMEDOUT &&
           (size_t)uploaded >= g_bytes_get_size(self->backlog.sending->part.body);
}

/* Returns whether the request is to be tried again. */
static bool heed_answer(Pusher *self, CURLcode result, long status)
{
    bool could_fit = self->backlog.sending->part.plain_size <= PYROSCOPE_BURST;
    if (status == 408 || status >= 500 || (status == 429 && could_fit))
        return backlog_postpone(&self->backlog);
    if (status < 200 && !may_have_arrived(self, result)) {
        backlog_put_back(&self->backlog);
        return true;
    }
    backlog_settle(&self->backlog, status / 100 == 2);
    return false;
}

static void end_sending(Pusher *self, CURLcode result, bool is_ending)
{
    long status = 0;
    curl.easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &status);
    curl.multi_remove_handle(self->multi, self->easy);
    note_trouble(self, status / 100 == 2 ? NULL
                       : status >= 300
                           ? g_strdup_printf("it answered %ld; %s", status, advice_for(status))
                           : g_strdup(curl.easy_strerror(result)));

    size_t size = self->backlog.sending->part.plain_size;
    if (!heed_answer(self, result, status)) {
        self->delay = 0;
        self->retry_at = clock_now() + size * SECOND / PYROSCOPE_BYTES_PER_SECOND;
        return;
    }
    /* At random within its upper half, so that a fleet does not come back all at once. */
    self->delay = CLAMP(2 * self->delay, FIRST_DELAY, LONGEST_DELAY);
    self->retry_at = clock_now() + (uint64_t)(g_random_double_range(0.5, 1) * self->delay);
    if (is_ending && status == 0) /* only a server that answers is worth waiting for */
        self->retry_at = NEVER;
}

static void *run_thread(void *context)
{
    Pusher *self = context;
    for (uint64_t deadline = NEVER;
         MAX(clock_now(), self->retry_at) < deadline && !g_atomic_int_get(&self->should_stop);) {
        bool is_ending = g_atomic_int_get(&self->is_ending);
        for (void *fd; (fd = g_async_queue_try_pop(self->inbox));)
            make_request(self, GPOINTER_TO_INT(fd) - 1);
        uint64_t now = clock_now();
        if (is_ending && deadline == NEVER) {
            deadline = now + LAST_CHANCE + (self->backlog.plain_bytes >> 20) * TIME_PER_MEGABYTE;
            self->retry_at = self->delay ? now : self->retry_at;
            self->delay = 0;
        }
        if (is_ending && self->backlog.periods == 0)
            break;
        if (!self->backlog.sending && self->backlog.periods > 0 && now >= self->retry_at)
            begin_sending(self);

        int count;
        curl.multi_perform(self->multi, &count);
        const CURLMsg *done = curl.multi_info_read(self->multi, &count);
        uint64_t wait = self->retry_at > now ? MIN(self->retry_at - now, SECOND) : SECOND;
        if (done && self->backlog.sending)
            end_sending(self, done->data.result, is_ending);
        else
            curl.multi_poll(self->multi, NULL, 0, (int)(wait / MILLISECOND) + 1, NULL);
    }
    g_atomic_int_set(&self->has_stopped, true);
    return NULL;
}

void pusher_add(Pusher *self, int fd)
{
    if (fd < 0 || g_async_queue_length(self->inbox) >= MAX_UNREAD) {
        g_atomic_int_inc(&self->unread);
        close(fd);
        return;
    }
    g_async_queue_push(self->inbox, GINT_TO_POINTER(fd + 1));
    if (!self->thread)
        self->thread = g_thread_new("pusher", run_thread, self);
    curl.multi_wakeup(self->multi);
}

bool pusher_wait(Pusher *self, uint64_t nanoseconds)
{
    g_atomic_int_set(&self->is_ending, true);
    curl.multi_wakeup(self->multi);
    uint64_t deadline = clock_now() + nanoseconds;
    while (self->thread && !g_atomic_int_get(&self->has_stopped)) {
        if (clock_now() >= deadline)
            return false;
        g_usleep(MILLISECOND / MICROSECOND);
    }
    return true;
}

char *pusher_finish(Pusher *self)
{
    g_atomic_int_set(&self->should_stop, true);
    curl.multi_wakeup(self->multi);
    g_clear_pointer(&self->thread, g_thread_join);
    if (self->backlog.sending)
        curl.multi_remove_handle(self->multi, self->easy);
    for (void *fd; (fd = g_async_queue_try_pop(self->inbox));)
        make_request(self, GPOINTER_TO_INT(fd) - 1);
    backlog_clear(&self->backlog);

    uint64_t sent = self->backlog.sent, lost = self->backlog.lost + self->unread;
    GString *line = g_string_new(NULL);
    g_string_printf(line, "pushed %" PRIu64 " of %" PRIu64 " periods to %s", sent, sent + lost,
                    self->server->endpoint);
    if (lost)
        g_string_append_printf(line, "; the rest had %s%" PRIu64 " samples that it did not accept",
                               self->unread ? "more than " : "", self->backlog.lost_samples);
    return g_string_free(line, FALSE);
}
