#include "launch/command.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "trace/handshake.h"

/* The gate closes when exec succeeds, and carries errno back when it does not. */
static _Noreturn void run_when_released(int gate, char **argv, char **environment)
{
    char released, pid[16];
    g_snprintf(pid, sizeof pid, "%d", getpid());
    environment = g_environ_setenv(g_strdupv(environment), COMMAND_VARIABLE, pid, TRUE);
    if (read(gate, &released, 1) == 1) {
        execvpe(argv[0], argv, environment);
        int failure = errno;
        send(gate, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(EXIT_OWN_FAILURE);
}

bool command_make_gate(int gate[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0;
}

pid_t command_fork(const int gate[2], char **argv, char **environment)
{
    pid_t pid = fork();
    if (pid == 0) {
        close(gate[0]);
        run_when_released(gate[1], argv, environment);
    }
    return pid;
}

bool command_fail_to_start(int failure, GError **error)
{
    return FAIL(error, failure, "cannot start a process: %s; check `ulimit -a`",
                g_strerror(failure));
}

bool command_prepare(struct command *command, char **argv, char **environment, GError **error)
{
    int gate[2];
    pid_t pid = command_make_gate(gate) ? command_fork(gate, argv, environment) : -1;
    if (pid < 0)
        return command_fail_to_start(errno, error);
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

void command_note_exit(struct command *command, int status)
{
    command->has_exited = true;
    command->killed_by = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    command->status = command->killed_by ? 128 + command->killed_by : WEXITSTATUS(status);
}
