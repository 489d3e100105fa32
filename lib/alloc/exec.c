/*
 * Puts the library into the programs that this one starts. A child of vfork() may be calling, so
 * all memory is on the stack.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "alloc/recorder.h"
#include "alloc/session.h"
#include "sys/posix.h"

#define NETWORK "/proc/self/ns/net"

enum {
    MAX_ENTRIES = 2048,
    MAX_PRELOADS_SIZE = 4096,
};

static struct {
    __typeof__(execve) *execve, *execvpe;
    __typeof__(fexecve) *fexecve;
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    __typeof__(posix_spawn_file_actions_addchdir_np) *add_chdir;
    __typeof__(posix_spawn_file_actions_addfchdir_np) *add_fchdir;
    __typeof__(system) *system;
    __typeof__(popen) *popen;
} next;

static struct usp_file_id first_network;
static bool spawns_elsewhere; /* some posix_spawn() changes folder first */

struct call {
    enum {
        EXECVE,
        EXECVPE,
        FEXECVE,
        EXECVEAT,
        POSIX_SPAWN,
        POSIX_SPAWNP
    } function;
    const char *path;
    char *const *words;
    int fd, flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* Ahead of time, since dlsym() takes a lock; unless another library has started before us. */
void usp_exec_start(void)
{
    if (next.execve)
        return;
    next.add_chdir = FIND_NEXT(posix_spawn_file_actions_addchdir_np);
    next.add_fchdir = FIND_NEXT(posix_spawn_file_actions_addfchdir_np);
    next.system = FIND_NEXT(system);
    next.popen = FIND_NEXT(popen);
    next.execvpe = FIND_NEXT(execvpe);
    next.fexecve = FIND_NEXT(fexecve);
    next.posix_spawn = FIND_NEXT(posix_spawn);
    next.posix_spawnp = FIND_NEXT(posix_spawnp);
    next.execve = FIND_NEXT(execve);
    first_network = usp_preload_identify(NETWORK);
}

static int make_call(const struct call *call, char *const *environment)
{
    switch (call->function) {
    case EXECVE:
        return next.execve(call->path, call->words, environment);
    case EXECVPE:
        return next.execvpe(call->path, call->words, environment);
    case FEXECVE:
        return next.fexecve(call->fd, call->words, environment);
    case EXECVEAT: /* which glibc has had only since 2.34 */
        return (int)syscall(SYS_execveat, call->fd, call->path, call->words, environment,
                            call->flags);
    default:
        return (call->function == POSIX_SPAWN ? next.posix_spawn : next.posix_spawnp)(
            call->pid, call->path, call->actions, call->attributes, call->words, environment);
    }
}

static const char *file_of(const struct call *call, char buffer[PATH_MAX])
{
    if (call->function == EXECVPE || call->function == POSIX_SPAWNP)
        return usp_preload_search(call->path, buffer);
    if ((call->function != FEXECVE && call->function != EXECVEAT) || call->fd == AT_FDCWD ||
        *call->path == '/')
        return call->path;
    int length = snprintf(buffer, PATH_MAX, "/proc/self/fd/%d%s%s", call->fd,
                          *call->path ? "/" : "", call->path);
    return length < PATH_MAX ? buffer : NULL;
}

/* The recorder's socket has no address in another. */
static bool has_left_network(void)
{
    uint64_t network = usp_preload_identify(NETWORK).inode;
    return network && first_network.inode && network != first_network.inode;
}

/* Apart, so that its buffer is off the stack again before the call. */
__attribute__((noinline)) static bool should_preload(struct channel *channel,
                                                     const struct call *call,
                                                     char *const *environment, bool is_too_large)
{
    if (usp_session_is_sandboxed()) {
        usp_recorder_omit(channel, OMITS_SANDBOXED, call->path);
        return false;
    }
    char buffer[PATH_MAX];
    const char *file = file_of(call, buffer);
    enum omission omission = file && *file != '/' && call->actions && spawns_elsewhere
                                 ? OMITS_UNSURE
                                 : usp_preload_judge(&usp_preload, file, environment);
    if (!omission)
        omission = is_too_large ? OMITS_UNSURE : has_left_network() ? OMITS_OTHER_NETWORK : 0;
    usp_recorder_omit(channel, omission, file);
    return !omission;
}

static int start_program(struct call call, char *const *environment)
{
    usp_exec_start();
    struct channel *channel = session_channel();
    if (!channel || !call.path)
        return make_call(&call, environment);
    size_t count = 0;
    while (environment && environment[count])
        count++;
    const char *others = usp_preload_lookup(environment, "LD_PRELOAD=") ?: "";
    size_t size = sizeof "LD_PRELOAD=:" + strlen(usp_preload.library) + strlen(others);
    if (!should_preload(channel, &call, environment,
                        count > MAX_ENTRIES || size > MAX_PRELOADS_SIZE))
        return make_call(&call, environment);

    char preloads[size], *extended[count + 3];
    stpcpy(stpcpy(stpcpy(stpcpy(preloads, "LD_PRELOAD="), usp_preload.library), ":"), others);
    for (size_t i = 0; i < count; i++)
        extended[i] = environment[i];
    extended[count] = (char *)usp_preload_entry;
    extended[count + 1] = preloads;
    extended[count + 2] = NULL;
    int result = make_call(&call, extended);
    return (result < 0 ? errno : result) == E2BIG ? make_call(&call, environment) : result;
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return start_program((struct call){EXECVE, path, argv}, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return start_program((struct call){EXECVE, path, argv}, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return start_program((struct call){EXECVPE, file, argv}, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return start_program((struct call){EXECVPE, file, argv}, environ);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return start_program((struct call){FEXECVE, "", argv, fd}, envp);
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    return start_program((struct call){EXECVEAT, path, argv, fd, flags}, envp);
}

/* The list ends with NULL, which `has_environment` says is followed by that. */
static int start_listed(struct call call, const char *first, va_list rest, bool has_environment)
{
    size_t count = 0;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *words[count + 1];
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    call.words = words;
    return start_program(call, has_environment ? va_arg(rest, char *const *) : environ);
}

EXPORTED int execl(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = start_listed((struct call){EXECVE, path}, arg, rest, false);
    va_end(rest);
    return result;
}

EXPORTED int execle(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = start_listed((struct call){EXECVE, path}, arg, rest, true);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *file, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = start_listed((struct call){EXECVPE, file}, arg, rest, false);
    va_end(rest);
    return result;
}

EXPORTED int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return start_program((struct call){POSIX_SPAWN, path, argv, .pid = pid, file_actions, attrp},
                         envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return start_program((struct call){POSIX_SPAWNP, file, argv, .pid = pid, file_actions, attrp},
                         envp);
}

/* File actions cannot be read back, so after one of these a relative path may be any file. */
EXPORTED int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions,
                                                  const char *path)
{
    spawns_elsewhere = true;
    usp_exec_start();
    return next.add_chdir(actions, path);
}

EXPORTED int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int fd)
{
    spawns_elsewhere = true;
    usp_exec_start();
    return next.add_fchdir(actions, fd);
}

/* These two start their shell by a way inside libc, and with `environ`, which threads share. */
static void omit_shell(void)
{
    usp_exec_start();
    struct channel *channel = session_channel();
    if (channel)
        usp_recorder_omit(channel, OMITS_SHELL, program_invocation_name);
}

EXPORTED int system(const char *command)
{
    omit_shell();
    return next.system(command);
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    omit_shell();
    return next.popen(command, modes);
}
