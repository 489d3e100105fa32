#include "process/command.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

/* The gate closes when exec succeeds, and carries errno back when it does not. */
static _Noreturn void run_when_released(int gate, char **argv, char **environment)
{
    char released;
    if (read(gate, &released, 1) == 1) {
        execvpe(argv[0], argv, environment);
        int failure = errno;
        send(gate, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(EXIT_OWN_FAILURE);
}

bool command_prepare(struct command *command, char **argv, char **environment, GError **error)
{
    /* Daemons stay our descendants, which is what Yama asks of a reader. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int gate[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0 ? fork() : -1;
    if (pid < 0)
        return FAIL(error, errno, "cannot start a process: %s; check `ulimit -a`",
                    g_strerror(errno));
    if (pid == 0) {
        close(gate[0]);
        run_when_released(gate[1], argv, environment);
    }
    close(gate[1]);
    *command = (struct command){.pid = pid, .name = argv[0], .gate = gate[0]};
    return true;
}

static void finish_unstarted(struct command *command, int status)
{
    close(command->gate);
    waitpid(command->pid, NULL, 0);
    command->has_exited = true;
    command->status = status;
}

bool command_release(struct command *command, GError **error)
{
    int failure;
    send(command->gate, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(command->gate, &failure, sizeof failure)) != sizeof failure) {
        close(command->gate);
        return true;
    }
    finish_unstarted(command, failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    return FAIL(error, failure, "cannot run %s: %s; %s", command->name, g_strerror(failure),
                failure == ENOENT ? "check the name and PATH"
                                  : "check that it is an executable program");
}

void command_abandon(struct command *command)
{
    finish_unstarted(command, EXIT_OWN_FAILURE);
}

bool command_reap(struct command *command, siginfo_t *trapped)
{
    for (;;) {
        /* A stop is only peeked at: taking it would lose its signal, should we be killed next. */
        siginfo_t child = {0};
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !child.si_pid)
            return false;
        if (child.si_code == CLD_TRAPPED) {
            *trapped = child;
            return true;
        }
        waitpid(child.si_pid, NULL, WNOHANG | __WALL);
        if (child.si_pid == command->pid) {
            command->has_exited = true;
            command->status = child.si_status + (child.si_code == CLD_EXITED ? 0 : 128);
        }
    }
}
