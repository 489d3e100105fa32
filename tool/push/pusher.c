/*
 * Each recording is turned into a request as soon as it comes, even while another is being sent, so
 * that the backlog is compact and holds on to no deleted file. Requests go oldest first. When there
 * are too many, the oldest that is waiting is dropped: the present matters more than the past.
 */
#include "push/pusher.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "push/libcurl.h"
#include "views/pprof.h"

#define FIRST_DELAY SECOND
#define LONGEST_DELAY (64 * SECOND)
#define LAST_CHANCE (5 * SECOND) /* for the whole backlog, once the recording has ended */

enum {
    MAX_BACKLOG = 32,
    MAX_BACKLOG_BYTES = 16 << 20,
    REQUEST_TIMEOUT_SECONDS = 30,
};

struct request {
    char *url;
    GBytes *body;
    uint64_t samples;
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
    GQueue backlog;
    size_t backlog_bytes;
    bool is_sending; /* the head of the backlog */
    uint64_t delay, retry_at;
    char *trouble; /* with the last request, or NULL */
    uint64_t sent, lost, lost_samples;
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
    g_free(self->trouble);
    g_free(self);
}

static void retire(Pusher *self, guint index, bool was_sent)
{
    g_autofree struct request *request = g_queue_pop_nth(&self->backlog, index);
    self->sent += was_sent;
    self->lost += !was_sent;
    self->lost_samples += was_sent ? 0 : request->samples;
    self->backlog_bytes -= g_bytes_get_size(request->body);
    g_bytes_unref(request->body);
    g_free(request->url);
}

static void make_request(Pusher *self, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Profile) profile = profile_load_samples(path, NULL);
    close(fd);
    if (!profile)
        g_atomic_int_inc(&self->unread);
    if (!profile || profile->samples->len == 0)
        return;
    struct request request = {pyroscope_url(self->server, profile),
                              pprof_encode(profile, PPROF_PROCESS_LABEL), profile->samples->len};
    g_queue_push_tail(&self->backlog, g_memdup2(&request, sizeof request));
    self->backlog_bytes += g_bytes_get_size(request.body);
    while (self->backlog.length > MAX_BACKLOG ||
           (self->backlog_bytes > MAX_BACKLOG_BYTES && self->backlog.length > 2))
        retire(self, self->is_sending, false);
}

static void begin_sending(Pusher *self)
{
    const struct request *request = g_queue_peek_head(&self->backlog);
    curl.easy_setopt(self->easy, CURLOPT_URL, request->url);
    curl.easy_setopt(self->easy, CURLOPT_POSTFIELDS, g_bytes_get_data(request->body, NULL));
    curl.easy_setopt(self->easy, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(request->body));
    curl.multi_add_handle(self->multi, self->easy);
    self->is_sending = true;
}

static const char *advice_for(long status)
{
    if (status == 401 || status == 403)
        return "check " AUTH_VARIABLE ", --push-auth and --push-tenant";
    if (status == 404 || status == 405 || status / 100 == 3)
        return "check the address";
    return status == 413 ? "try a shorter --every" : "see its log";
}

/* Speaks only of changes, so that a log stays short however long the trouble lasts. */
static void note_trouble(Pusher *self, char *trouble)
{
    if (trouble && g_strcmp0(trouble, self->trouble) != 0)
        say("cannot push to %s: %s", self->server->endpoint, trouble);
    else if (!trouble && self->trouble)
        say("pushing to %s again; %" PRIu64 " periods lost so far", self->server->endpoint,
            self->lost + g_atomic_int_get(&self->unread));
    g_free(self->trouble);
    self->trouble = trouble;
}

static void end_sending(Pusher *self, CURLcode result, bool is_ending)
{
    long status = 0;
    curl.easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &status);
    curl.multi_remove_handle(self->multi, self->easy);
    self->is_sending = false;
    bool was_sent = status / 100 == 2;
    note_trouble(self, was_sent ? NULL
                       : status >= 300
                           ? g_strdup_printf("it answered %ld; %s", status, advice_for(status))
                           : g_strdup(curl.easy_strerror(result)));

    if (was_sent || (status / 100 >= 3 && status / 100 <= 4 && status != 408 && status != 429)) {
        retire(self, 0, was_sent);
        self->delay = 0;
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
            deadline = now + LAST_CHANCE;
            self->retry_at = now;
            self->delay = 0;
        }
        if (is_ending && self->backlog.length == 0)
            break;
        if (!self->is_sending && self->backlog.length > 0 && now >= self->retry_at)
            begin_sending(self);

        int count;
        curl.multi_perform(self->multi, &count);
        const CURLMsg *done = curl.multi_info_read(self->multi, &count);
        uint64_t wait = self->retry_at > now ? MIN(self->retry_at - now, SECOND) : SECOND;
        if (done)
            end_sending(self, done->data.result, is_ending);
        else
            curl.multi_poll(self->multi, NULL, 0, (int)(wait / MILLISECOND) + 1, NULL);
    }
    g_atomic_int_set(&self->has_stopped, true);
    return NULL;
}

void pusher_add(Pusher *self, int fd)
{
    if (fd < 0 || g_async_queue_length(self->inbox) >= MAX_BACKLOG) {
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
    if (self->is_sending)
        curl.multi_remove_handle(self->multi, self->easy);
    for (void *fd; (fd = g_async_queue_try_pop(self->inbox));)
        make_request(self, GPOINTER_TO_INT(fd) - 1);
    while (self->backlog.length > 0)
        retire(self, 0, false);

    uint64_t lost = self->lost + self->unread;
    GString *line = g_string_new(NULL);
    g_string_printf(line, "pushed %" PRIu64 " of %" PRIu64 " periods to %s", self->sent,
                    self->sent + lost, self->server->endpoint);
    if (lost)
        g_string_append_printf(line, "; the rest had %s%" PRIu64 " samples",
                               self->unread ? "more than " : "", self->lost_samples);
    return g_string_free(line, FALSE);
}
