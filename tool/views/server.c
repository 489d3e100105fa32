/*
 * A recording shows a program's insides, so three things guard it: the socket is on loopback; the
 * path is random, against other users of the machine; and the Host header must name loopback,
 * against web pages that point a name of their own at it. Once the path has been on a browser's
 * command line it is no secret, and the kernel is asked instead whose each connection is.
 */
#include "views/server.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/standalone.h"
#include "views/socket_owner.h"

/* Linking it, and GnuTLS with it, would double the start-up time of every other verb. */
#define LIBRARY "libmicrohttpd.so.12"
#if IS_STANDALONE
#define MHD(server, name) ((void)(server), MHD_##name)
#else
#define MHD(server, name) ((__typeof__(MHD_##name) *)dlsym((server)->library, "MHD_" #name))
#endif

enum {
    SECRET_BYTES = 16,
    IDLE_SECONDS = 60
};

struct server {
    void *library;
    struct MHD_Daemon *daemon;
    struct MHD_Response *page, *recording, *refusal, *stranger_refusal;
    char *path;
    uint16_t port;
    _Atomic bool is_private;
};

/* Any port will do, since ssh may forward from another. */
static bool is_loopback(const char *host)
{
    return host && g_regex_match_simple("^(127\\.0\\.0\\.1|localhost|\\[::1\\])(:[0-9]+)?\\z", host,
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Takes as long for a near miss as for a wide one. */
static bool knows_secret(const Server *server, const char *url)
{
    size_t length = strlen(server->path);
    if (strlen(url) < length)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= url[i] ^ server->path[i];
    return difference == 0;
}

static bool comes_from_our_user(const Server *server, struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD(server, get_connection_info)(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    uid_t owner;
    return info && socket_peer_owner(info->connect_fd, &owner) && (owner == geteuid() || !owner);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version G_GNUC_UNUSED,
                              const char *upload G_GNUC_UNUSED, size_t *upload_size G_GNUC_UNUSED,
                              void **state G_GNUC_UNUSED)
{
    const Server *server = context;
    if (server->is_private && !comes_from_our_user(server, connection))
        return MHD(server, queue_response)(connection, MHD_HTTP_FORBIDDEN,
                                           server->stranger_refusal);
    struct MHD_Response *found = NULL;
    unsigned status = MHD_HTTP_NOT_FOUND;
    if (!is_loopback(MHD(server, lookup_connection_value)(connection, MHD_HEADER_KIND, "Host"))) {
        status = MHD_HTTP_FORBIDDEN;
    } else if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD")) {
        status = MHD_HTTP_METHOD_NOT_ALLOWED;
    } else if (knows_secret(server, url)) {
        const char *rest = url + strlen(server->path);
        found = !*rest ? server->page : g_str_equal(rest, RECORDING_URL) ? server->recording : NULL;
    }
    return MHD(server, queue_response)(connection, found ? MHD_HTTP_OK : status,
                                       found ? found : server->refusal);
}

static struct MHD_Response *with_headers(const Server *server, struct MHD_Response *response,
                                         const char *type)
{
    const char *const headers[][2] = {{"Content-Type", type},
                                      {"Cache-Control", "no-store"},
                                      {"Referrer-Policy", "no-referrer"},
                                      {"X-Content-Type-Options", "nosniff"}};
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        MHD(server, add_response_header)(response, headers[i][0], headers[i][1]);
    return response;
}

static struct MHD_Response *text_response(const Server *server, const void *text, size_t size,
                                          const char *type)
{
    return with_headers(
        server, MHD(server, create_response_from_buffer)(size, (void *)text, MHD_RESPMEM_MUST_COPY),
        type);
}

static void prepare_responses(Server *server, GBytes *page, int recording)
{
    static const char refusal[] = "Use the whole address that `unspool view` printed.\n";
    server->refusal = text_response(server, refusal, strlen(refusal), "text/plain");
    static const char stranger[] = "This is served only to the user who ran `unspool view`. "
                                   "With --no-open, it is served to whoever has the address.\n";
    server->stranger_refusal = text_response(server, stranger, strlen(stranger), "text/plain");
    server->page = text_response(server, g_bytes_get_data(page, NULL), g_bytes_get_size(page),
                                 "text/html; charset=utf-8");
    struct stat file;
    if (fstat(recording, &file) == 0)
        server->recording =
            with_headers(server, MHD(server, create_response_from_fd64)(file.st_size, recording),
                         "application/octet-stream");
}

static bool choose_path(Server *server, GError **error)
{
    uint8_t secret[SECRET_BYTES];
    if (getentropy(secret, sizeof secret) != 0)
        return FAIL(error, errno,
                    "cannot make a secret address: %s; use `unspool export -o flame.html`",
                    g_strerror(errno));
    GString *path = g_string_new("/");
    for (size_t i = 0; i < sizeof secret; i++)
        g_string_append_printf(path, "%02x", secret[i]);
    server->path = g_string_free(g_string_append_c(path, '/'), FALSE);
    return true;
}

static bool listen_on_loopback(Server *server, uint16_t port, GError **error)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    server->daemon = MHD(server, start_daemon)(
        MHD_USE_AUTO_INTERNAL_THREAD, port, NULL, NULL, answer, server, MHD_OPTION_SOCK_ADDR,
        &address, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return FAIL(error, errno, "cannot listen on port %u: %s; choose another with --port", port,
                    g_strerror(errno));
    server->port = MHD(server, get_daemon_info)(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    return true;
}

Server *server_start(GBytes *page, int recording, uint16_t port, GError **error)
{
    g_autoptr(Server) server = g_new0(Server, 1);
    if (!IS_STANDALONE && !(server->library = dlopen(LIBRARY, RTLD_NOW))) {
        error_set(error, ENOENT, "%s; install libmicrohttpd, or use `unspool export -o flame.html`",
                  dlerror());
        close(recording);
        return NULL;
    }
    prepare_responses(server, page, recording);
    return choose_path(server, error) && listen_on_loopback(server, port, error)
               ? g_steal_pointer(&server)
               : NULL;
}

void server_stop(Server *server)
{
    if (server->daemon)
        MHD(server, stop_daemon)(server->daemon);
    struct MHD_Response *responses[] = {server->page, server->recording, server->refusal,
                                        server->stranger_refusal};
    for (size_t i = 0; i < G_N_ELEMENTS(responses); i++)
        if (responses[i])
            MHD(server, destroy_response)(responses[i]);
    g_free(server->path);
    g_free(server);
}

void server_set_private(Server *server, bool is_private)
{
    server->is_private = is_private;
}

uint16_t server_port(const Server *server)
{
    return server->port;
}

char *server_url(const Server *server)
{
    return g_strdup_printf("http://127.0.0.1:%u%s", server->port, server->path);
}
