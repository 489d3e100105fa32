#include "alloc/session.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "alloc/recorder.h"
#include "alloc/sampler.h"
#include "sys/manners.h"
#include "sys/posix.h"

struct session usp_session;
struct preload usp_preload;
const char *usp_preload_entry;

static bool parent_has_recorder;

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
    usp_preload_entry = memcpy(copy, entry, strlen(entry));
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

static void join(void)
{
    usp_session.channel = usp_recorder_join(usp_preload.invitation);
    usp_sampler_restart_thread();
}

static void before_fork(void)
{
    parent_has_recorder = session_channel();
}

/* At once, while it has one thread and has yet to enter any sandbox. */
static void join_as_child(void)
{
    if (parent_has_recorder)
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
