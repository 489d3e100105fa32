#include "supervisor/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/serve.h"

enum {
    LAST_STOP_MILLISECONDS = 5000
};

bool supervisor_start(struct supervisor *self, struct command *command, char **words,
                      char **environment, GError **error)
{
    *self = (struct supervisor){.socket = -1, .command = command};
    struct shared *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2], gate[2];
    pid_t recorder = getpid();
    if (shared == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ||
        !command_make_gate(gate) || (self->pid = fork()) < 0)
        return command_fail_to_start(errno, error);
    if (self->pid == 0) {
        close(ends[0]);
        serve(recorder, ends[1], shared, gate, words, environment);
    }
    close(ends[1]);
    close(gate[1]);
    self->socket = ends[0];
    self->shared = shared;

    struct message first = {.sender = -ESRCH};
    TEMP_FAILURE_RETRY(recv(self->socket, &first, sizeof first, 0));
    if (first.sender <= 0) {
        close(gate[0]);
        return first.sender == 0 || command_fail_to_start(-first.sender, error);
    }
    /* The command, and what it leaves running, come to us when the supervisor ends. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    *command = (struct command){.pid = first.sender, .name = words[0], .gate = gate[0]};
    return true;
}

void supervisor_end(struct supervisor *self)
{
    if (!self->shared)
        return;
    if (self->socket >= 0) {
        /* It stays longer for a thread that has been asked to stop, and has had no CPU since. */
        shutdown(self->socket, SHUT_WR);
        if (poll(&(struct pollfd){self->socket}, 1, LAST_STOP_MILLISECONDS) == 1)
            waitpid(self->pid, NULL, 0);
        close(self->socket);
    }
    munmap(g_steal_pointer(&self->shared), sizeof *self->shared);
}

void supervisor_poll(struct supervisor *self)
{
    struct message news;
    ssize_t size = self->socket < 0 ? -1 : recv(self->socket, &news, sizeof news, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && self->socket >= 0 && errno == ECONNRESET)) {
        close(self->socket);
        self->socket = -1;
    }
    struct command *command = self->command;
    int status;
    if (!command->pid || command->has_exited)
        return;
    if (self->shared->has_exited)
        command_note_exit(command, self->shared->status);
    else if (self->socket < 0 && waitpid(command->pid, &status, WNOHANG) > 0)
        command_note_exit(command, status);
}

bool supervisor_has_stop_to_mirror(const struct supervisor *self)
{
    return self->stops_mirrored != self->shared->stop_count;
}

/*
 * The supervisor clears `stop_signal` and then sends us SIGCONT, which cancels a pending stop. So
 * a stop that is made pending first, and checked next, cannot outlast the command's.
 */
void supervisor_mirror_stop(struct supervisor *self)
{
    self->stops_mirrored = self->shared->stop_count;
    int number = self->shared->stop_signal;
    if (!number)
        return;
    sigset_t alone;
    sigemptyset(&alone);
    sigaddset(&alone, number);
    signal(number, SIG_DFL);
    raise(number);
    if (self->shared->stop_signal)
        sigprocmask(SIG_UNBLOCK, &alone, NULL);
    sigprocmask(SIG_BLOCK, &alone, NULL);
    sigtimedwait(&alone, NULL, &(struct timespec){0});
}

static bool tell(const struct supervisor *self, struct message message)
{
    return send(self->socket, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void supervisor_relay(struct supervisor *self, const struct signalfd_siginfo *signal)
{
    struct message message = {(int)signal->ssi_signo, signal->ssi_code, (pid_t)signal->ssi_pid,
                              signal->ssi_ptr};
    if (!self->command->pid || self->command->has_exited || message.sender == self->pid ||
        message.sender == getpid())
        return;
    if (!tell(self, message) && message.code != SI_KERNEL)
        kill(self->command->pid, message.signal);
}

uint64_t supervisor_reaped_time(const struct supervisor *self)
{
    return self->shared->reaped_time;
}

uint64_t supervisor_reaped_peak(const struct supervisor *self)
{
    return self->shared->reaped_peak;
}

bool supervisor_can_stop_threads(void)
{
    return ptrace(PTRACE_CONT, getpid(), NULL, NULL) != 0 && errno == ESRCH;
}

struct stop *supervisor_ask(struct supervisor *self, struct process thread, uint64_t patience)
{
    for (struct stop *stop = self->shared->stops; stop < self->shared->stops + MAX_STOPS; stop++) {
        if (stop->state == STOP_FREE || self->socket < 0) {
            stop->thread = thread;
            stop->patience = patience;
            stop->state = STOP_ASKED;
            return stop;
        }
    }
    return NULL;
}

bool supervisor_release(struct supervisor *self, struct stop *stop)
{
    bool was_held = atomic_exchange(&stop->state, STOP_RELEASED) == STOP_HELD;
    return tell(self, (struct message){0}) && was_held;
}

void supervisor_wake(struct supervisor *self)
{
    tell(self, (struct message){0});
}
