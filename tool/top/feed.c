#include "top/feed.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

enum {
    KEPT_PERIODS = 8
};

static glob_t list_periods(const struct feed *feed)
{
    g_autofree char *pattern = g_build_filename(feed->folder, "*.fxt", NULL);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    return found;
}

static void remove_folder(const struct feed *feed)
{
    glob_t periods = list_periods(feed);
    for (size_t i = 0; i < periods.gl_pathc; i++)
        unlink(periods.gl_pathv[i]);
    globfree(&periods);
    rmdir(feed->folder);
}

static _Noreturn void run_recorder(const struct feed *feed, struct record_options options,
                                   pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setsid();
    dup2(feed->messages, STDOUT_FILENO);
    dup2(feed->messages, STDERR_FILENO);
    g_autofree char *path = g_build_filename(feed->folder, "top.fxt", NULL);
    options.files.path = path;
    options.files.keep = KEPT_PERIODS;
    options.samples_only = true;
    /* So that a second request to end, which may come at any time, leaves time to clean up. */
    signal(SIGTERM, SIG_IGN);
    int status = getppid() == parent ? record(&options) : 0;
    if (getppid() != parent)
        remove_folder(feed);
    _exit(status);
}

bool feed_open(struct feed *feed, struct record_options options, GError **error)
{
    *feed = (struct feed){.messages = memfd_create("unspool", MFD_CLOEXEC),
                          .folder = g_dir_make_tmp("unspool-top-XXXXXX", error)};
    if (!feed->folder)
        return false;
    pid_t parent = getpid();
    feed->recorder = fork();
    if (feed->recorder == 0)
        run_recorder(feed, options, parent);
    if (feed->recorder > 0)
        return true;
    error_set(error, errno, "cannot start a process: %s; check `ulimit -a`", g_strerror(errno));
    remove_folder(feed);
    return false;
}

bool feed_close(struct feed *feed, GError **error)
{
    /* The second request leaves out the source lines that it is still reading. */
    while (feed->recorder && waitpid(feed->recorder, &feed->status, WNOHANG) == 0) {
        kill(feed->recorder, SIGTERM);
        g_usleep(G_USEC_PER_SEC / 50);
    }
    remove_folder(feed);
    g_free(feed->folder);

    char said[1024] = "";
    bool has_failed = feed->status != 0 && pread(feed->messages, said, sizeof said - 1, 0) >= 0;
    close(feed->messages);
    const char *message = g_str_has_prefix(said, "unspool: ")
                              ? g_strchomp(said + strlen("unspool: "))
                              : "the recorder was killed";
    return !has_failed || FAIL(error, 0, "%s", message);
}

Profile *feed_next(struct feed *feed)
{
    if (feed->recorder && waitpid(feed->recorder, &feed->status, WNOHANG) != 0)
        feed->recorder = 0;
    glob_t periods = list_periods(feed);
    /* A period's file is finished, but perhaps for some lines, once the next has been begun. */
    bool is_ready = periods.gl_pathc > (feed->recorder ? 1 : 0);
    Profile *period = is_ready ? profile_load(periods.gl_pathv[0], NULL) : NULL;
    if (period && period->warning && feed->recorder && periods.gl_pathc == 2)
        g_clear_pointer(&period, profile_free);
    else if (is_ready)
        unlink(periods.gl_pathv[0]);
    globfree(&periods);
    return period;
}
