/* As "Ingestion" in Pyroscope's server API reference has it, within the limits in its limits.go. */
#include "output/push/pyroscope.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/small_file.h"
#include "profile/measure.h"

#define SERVICE_LABEL "service_name"
#define LABEL_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define SERVICE_CHARACTERS LABEL_CHARACTERS "-./"

/* The server refuses what is dated over an hour ago, and some of that is needed for retries. */
#define EARLIEST_DATE (600 * SECOND) /* before a period's end */

enum {
    MAX_AUTH_SIZE = 16384
};

static bool find_endpoint(struct pyroscope *server, const char *url, GError **error)
{
    if (strchr(url, '@'))
        return FAIL(error, EINVAL,
                    "other users can read a password in --push; put it in " AUTH_VARIABLE
                    " or a --push-auth file");
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = parts ? g_uri_get_scheme(parts) : "";
    if (!(g_str_equal(scheme, "http") || g_str_equal(scheme, "https")) || !g_uri_get_host(parts) ||
        !*g_uri_get_host(parts) || strpbrk(url, "?# "))
        return FAIL(error, EINVAL,
                    "--push takes a server's address with no query, such as http://localhost:4040");
    size_t length = strlen(url);
    while (url[length - 1] == '/')
        length--;
    g_autofree char *base = g_strndup(url, length);
    /* In http://ingest, that is the host. */
    bool is_whole = g_str_has_suffix(base, "/ingest") && strlen(g_uri_get_path(parts)) > 1;
    server->endpoint = g_strconcat(base, is_whole ? "" : "/ingest", NULL);
    return true;
}

/* Their syntax has no way to escape anything. */
static bool add_label(struct pyroscope *server, const char *label, GError **error)
{
    size_t length = strspn(label, LABEL_CHARACTERS);
    if (length == 0 || label[length] != '=' || !label[length + 1] || g_ascii_isdigit(*label) ||
        g_str_has_prefix(label, "__"))
        return FAIL(error, EINVAL, "--label takes NAME=VALUE, such as region=west, not `%s`",
                    label);
    const char *value = label + length + 1;
    if (strpbrk(value, ",{}") || !g_utf8_validate(value, -1, NULL))
        return FAIL(error, EINVAL,
                    "a label's value is UTF-8 with no comma or brace, unlike `%s`; repeat --label "
                    "for each",
                    value);
    if (g_str_has_prefix(label, SERVICE_LABEL "=") && value[strspn(value, SERVICE_CHARACTERS)])
        return FAIL(error, EINVAL, SERVICE_LABEL " may hold only letters, digits and `_-./`");
    g_tree_insert(server->labels, g_strndup(label, length), g_strdup(value));
    return true;
}

static bool is_one_line(const char *text)
{
    const char *at = text;
    while (*at && !g_ascii_iscntrl(*at))
        at++;
    return at > text && !*at;
}

/* USER:PASSWORD, or a token, which cannot hold a colon. */
static bool add_auth(struct pyroscope *server, const char *path, GError **error)
{
    g_autofree char *text = g_strdup(g_getenv(AUTH_VARIABLE));
    size_t size = text ? strlen(text) : 0;
    g_unsetenv(AUTH_VARIABLE); /* or a command would inherit it */
    if (path) {
        g_free(text);
        /* The path is not repeated, since it may be the secret, given by mistake. */
        if (!(text = small_file_read(path, MAX_AUTH_SIZE, &size)))
            return FAIL(error, errno, "cannot read the --push-auth file: %s", g_strerror(errno));
    }
    if (!path && size == 0)
        return true;
    bool has_nul = strlen(text) != size;
    const char *secret = g_strstrip(text + (g_str_has_prefix(text, "\ufeff") ? 3 : 0));
    if (has_nul || !is_one_line(secret))
        return FAIL(error, EINVAL, "%s must hold one line of UTF-8: USER:PASSWORD, or a token",
                    path ? path : AUTH_VARIABLE);
    g_autofree char *pair =
        strchr(secret, ':') ? g_base64_encode((const guchar *)secret, strlen(secret)) : NULL;
    g_ptr_array_add(server->headers, g_strconcat("Authorization: ", pair ? "Basic " : "Bearer ",
                                                 pair ? pair : secret, NULL));
    return true;
}

static bool add_tenant(struct pyroscope *server, const char *tenant, GError **error)
{
    if (tenant)
        g_ptr_array_add(server->headers, g_strconcat("X-Scope-OrgID: ", tenant, NULL));
    return !tenant || is_one_line(tenant) ||
           FAIL(error, EINVAL, "--push-tenant takes a tenant's id, on one line");
}

static int compare_names(const void *one, const void *other, void *unused G_GNUC_UNUSED)
{
    return strcmp(one, other);
}

struct pyroscope *pyroscope_new(const struct push_options *options, GError **error)
{
    struct pyroscope *server = g_new(struct pyroscope, 1);
    *server = (struct pyroscope){.headers = g_ptr_array_new_with_free_func(g_free),
                                 .labels = g_tree_new_full(compare_names, NULL, g_free, g_free)};
    g_ptr_array_add(server->headers, g_strdup("Content-Type: application/octet-stream"));
    g_tree_insert(server->labels, g_strdup("host"),
                  g_strcanon(g_strdup(g_get_host_name()), SERVICE_CHARACTERS, '_'));
    bool is_sound = find_endpoint(server, options->url, error) &&
                    add_auth(server, options->auth_file, error) &&
                    add_tenant(server, options->tenant, error);
    for (char **label = options->labels; is_sound && label && *label; label++)
        is_sound = add_label(server, *label, error);
    if (!is_sound)
        g_clear_pointer(&server, pyroscope_free);
    return server;
}

void pyroscope_free(struct pyroscope *server)
{
    g_free(server->endpoint);
    g_ptr_array_unref(server->headers);
    g_tree_unref(server->labels);
    g_free(server);
}

/* The program or the cgroup. Its arguments could be secret. */
static char *name_service(const char *command)
{
    command += g_str_has_prefix(command, "cgroup ") ? strlen("cgroup ") : 0;
    g_autofree char *path = g_strndup(command, strcspn(command, " :"));
    return g_strcanon(g_path_get_basename(*path ? path : "unknown"), SERVICE_CHARACTERS, '_');
}

static gboolean append_label(void *name, void *value, void *text)
{
    if (!g_str_equal(name, SERVICE_LABEL))
        g_string_append_printf(text, "%s=%s,", (char *)name, (char *)value);
    return FALSE;
}

GArray *pyroscope_parts(Profile *profile)
{
    /* Half of the burst leaves room for a last stack, and for the tenant's other recorders. */
    static const struct pprof_limits limits = {PYROSCOPE_BURST / 2, .stacks = 16000, .depth = 1000};
    uint64_t length = MIN(profile->end_time - profile->start_time, EARLIEST_DATE);
    uint64_t date = profile_date(profile, profile->end_time - length);
    profile_set_measure(profile, MEASURE_TIME);
    GArray *parts = pprof_encode_parts(profile, &limits, date);
    profile_set_measure(profile, MEASURE_ALLOCATED);
    g_autoptr(GArray) memory =
        pprof_encode_parts(profile, &limits, date + parts->len * MILLISECOND);
    return g_array_append_vals(parts, memory->data, memory->len);
}

char *pyroscope_url(const struct pyroscope *server, const Profile *profile)
{
    g_autofree char *guessed = name_service(profile->command);
    g_autoptr(GString) name = g_string_new(g_tree_lookup(server->labels, SERVICE_LABEL) ?: guessed);
    g_tree_foreach(server->labels, append_label, g_string_append_c(name, '{'));
    name->str[name->len - 1] = '}';
    g_autofree char *escaped = g_uri_escape_string(name->str, NULL, FALSE);

    uint64_t from = profile_date(profile, profile->start_time) / SECOND;
    uint64_t until = MAX(profile_date(profile, profile->end_time) / SECOND, from + 1);
    return g_strdup_printf("%s?name=%s&from=%" PRIu64 "&until=%" PRIu64
                           "&format=pprof&sampleRate=%u&spyName=unspool",
                           server->endpoint, escaped, from, until, profile->frequency);
}
