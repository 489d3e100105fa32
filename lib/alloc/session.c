#include "alloc/session.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "alloc/recorder.h"
#include "alloc/sampler.h"
#include "sys/linux.h"
#include "sys/manners.h"
#include "sys/posix.h"

#define DISARMED "UNSPOOL_LD" /* as long as "LD_PRELOAD" */

struct session usp_session;
struct preload usp_preload;
const char *usp_preload_entry;

static THREAD_LOCAL bool child_should_join;
static unsigned long first_filters;

static bool has_prefix(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/*
 * Returns the first of our two entries. Some runtimes find the auxiliary vector by going past the
 * end of the environment, so the two words that are left over become an entry of that.
 */
static const char *take_entries(char **environment)
{
    while (*environment && !has_prefix(*environment, PRELOAD_VARIABLE "="))
        environment++;
    const char *entry = *environment;
    if (!entry || !has_prefix(environment[1], "LD_PRELOAD="))
        return NULL;
    /* /proc goes on showing it, and what is started from there must not get it unchecked. */
    memcpy(environment[1], DISARMED, sizeof DISARMED - 1); /* NOLINT(bugprone-not-null-*) */
    while ((*environment = environment[2]))
        environment++;
    environment[1] = (char *)AT_IGNORE;
    return entry;
}

static bool parse_entry(const char *entry)
{
    /* A copy, since a program may write its title over the original. */
    static char copy[PATH_MAX + 128];
    if (!entry || strlen(entry) >= sizeof copy)
        return false;
    usp_preload_entry = memcpy(copy, entry, strlen(entry) + 1);
    uint64_t *fields[] = {&usp_preload.invitation.address, &usp_preload.invitation.secret,
                          &usp_preload.interval, &usp_preload.loader.device,
                          &usp_preload.loader.inode};
    char *rest = strchr(copy, '=');
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        *fields[i] = strtoull(rest + 1, &rest, 16);
        if (*rest != ':')
            return false;
    }
    usp_preload.library = rest + 1;
    return usp_preload.interval > 0;
}

/* Before Linux 5.9 only the mode is shown. */
static unsigned long count_filters(void)
{
    USP_KEEP_ERRNO;
    if (USP_SYSCALL(prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L) == 0)
        return 0;
    char status[3072];
    usp_sys_read_text("/proc/thread-self/status", status, sizeof status);
    const char *line = strstr(status, "\nSeccomp_filters:");
    return line ? strtoul(strchr(line, ':') + 1, NULL, 10) : 1;
}

bool usp_session_is_sandboxed(void)
{
    return count_filters() > first_filters;
}

static void join(void)
{
    usp_session.channel = usp_recorder_join(usp_preload.invitation);
    usp_sampler_restart_thread();
}

static void before_fork(void)
{
    struct channel *channel = session_channel();
    child_should_join = channel && !usp_session_is_sandboxed();
    if (channel && !child_should_join)
        usp_recorder_omit(channel, OMITS_SANDBOXED, program_invocation_name);
}

/* At once, while it has one thread and has yet to enter any sandbox. */
static void join_as_child(void)
{
    if (child_should_join)
        join();
}

/*
 * The library is linked to start first, so that no other sees our entries. That is even before
 * libc has set `environ`, and before another allocator is ready, so nothing here may allocate.
 */
__attribute__((constructor)) static void start(int count, char **words, char **environment)
{
    USP_KEEP_ERRNO;
    environ = environ ?: environment;
    if (parse_entry(take_entries(environ)) &&
        USP_SYSCALL(madvise, &usp_session, sizeof usp_session, MADV_WIPEONFORK) == 0 &&
        pthread_atfork(before_fork, NULL, join_as_child) == 0) {
        USP_SYSCALL(madvise, &usp_session, sizeof usp_session, MADV_NOHUGEPAGE);
        first_filters = count_filters();
        join();
    }
    usp_exec_start();
    if (usp_session.channel) {
        usp_malloc_start(count > 0 ? words[0] : "");
        /* With another free(), its objects would seem to leak. */
        if (!usp_session.channel->omissions[OMITS_OWN_MALLOC].is_set)
            usp_cpython_start();
    }
}
