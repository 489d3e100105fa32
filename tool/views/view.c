#include "views/view.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "views/export.h"
#include "views/server.h"

static GBytes *render(const Profile *profile, bool has_recording)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        g_error("out of memory");
    export_html(profile,
                &(struct export_options){.recording_url = has_recording ? RECORDING_URL : NULL},
                out);
    fclose(out);
    return g_bytes_new_with_free_func(text, size, free, text);
}

/* The Ctrl-C that ends us must not end a browser that we started. */
static void detach(void *unused G_GNUC_UNUSED)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
}

static bool open_browser(Server *server, const char *url)
{
    const char *browser = g_getenv("BROWSER");
    if (!browser || !*browser)
        browser = g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
    if (!browser)
        return false;
    g_autoptr(GString) command = g_string_new(browser);
    if (!g_string_replace(command, "%s", url, 0))
        g_string_append_printf(command, " %s", url);
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    server_set_private(server, true); /* every user can read a command line */
    if (g_shell_parse_argv(command->str, NULL, &words, &error) &&
        g_spawn_async(NULL, words, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                      detach, NULL, NULL, &error))
        return true;
    server_set_private(server, false);
    say("cannot open a browser: %s; name one in BROWSER", error->message);
    return false;
}

bool view(Profile *profile, const struct view_options *options, GError **error)
{
    bool is_file =
        strcmp(options->path, "-") != 0 && g_file_test(options->path, G_FILE_TEST_IS_REGULAR);
    int recording = is_file ? open(options->path, O_RDONLY | O_CLOEXEC) : -1;
    GBytes *page = render(profile, recording >= 0);
    profile_free(profile);

    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_SETMASK, &endings, NULL);
    g_autoptr(Server) server = server_start(page, recording, options->port, error);
    g_bytes_unref(page);
    if (!server)
        return false;

    g_autofree char *url = server_url(server);
    fprintf(options->out, "%s\n", url);
    fflush(options->out);
    if (!options->opens_browser || !open_browser(server, url))
        say("open that address; from another machine, first run `ssh -N -L %u:127.0.0.1:%u %s`",
            server_port(server), server_port(server), g_get_host_name());
    say("serving %s until Ctrl-C", options->path);
    int received;
    sigwait(&endings, &received);
    return true;
}
