#include "supervisor/serve.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "launch/command.h"
#include "supervisor/relay.h"
#include "supervisor/tracer.h"

#define LAST_STOP_TIMEOUT (60 * SECOND)

struct server {
    int socket, signals;
    struct shared *shared;
    pid_t recorder, command;
    struct relay relay;
    struct tracer tracer;
    bool has_news;
    uint64_t leaves_at; /* NEVER while the recorder is there */
};

/* The recorder cannot make SIGSTOP wait while it checks that the command is still stopped. */
static void mirror_stop(struct server *self, int number)
{
    if (number == SIGSTOP) {
        kill(self->recorder, SIGSTOP);
    } else {
        self->shared->stop_signal = number;
        self->shared->stop_count++;
    }
}

static void follow_command(struct server *self, int status)
{
    self->has_news = true;
    bool has_recorder = getppid() == self->recorder;
    if (WIFSTOPPED(status)) {
        if (has_recorder)
            mirror_stop(self, WSTOPSIG(status));
        return;
    }
    self->shared->stop_signal = 0;
    if (!WIFCONTINUED(status)) {
        self->shared->status = status;
        self->shared->has_exited = true;
        self->command = 0;
    }
    if (has_recorder)
        kill(self->recorder, SIGCONT);
}

static uint64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

static void reap(struct server *self)
{
    int status;
    for (pid_t id; (id = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0;) {
        if (tracer_take(&self->tracer, id, status))
            continue;
        struct rusage usage = {0};
        getrusage(RUSAGE_CHILDREN, &usage);
        self->shared->reaped_time = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
        self->shared->reaped_peak = (uint64_t)usage.ru_maxrss << 10;
        if (id == self->command)
            follow_command(self, status);
    }
}

static void read_signals(struct server *self)
{
    struct signalfd_siginfo received[8];
    ssize_t count;
    do {
        count = read(self->signals, received, sizeof received) / (ssize_t)sizeof *received;
        for (ssize_t i = 0; i < count; i++)
            relay_note(&self->relay, &received[i]);
    } while (count == G_N_ELEMENTS(received));
}

static void read_message(struct server *self)
{
    struct message message;
    ssize_t size = recv(self->socket, &message, sizeof message, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno == ECONNRESET)) {
        self->leaves_at = clock_now() + LAST_STOP_TIMEOUT;
        tracer_release_all(&self->tracer);
    } else if (size > 0 && message.signal && self->command) {
        read_signals(self);
        relay_signal(&self->relay, &message, self->command);
    }
}

static void wait_for_work(struct server *self, uint64_t deadline)
{
    struct pollfd sources[] = {{self->leaves_at == NEVER ? self->socket : -1, POLLIN},
                               {self->signals, POLLIN}};
    uint64_t now = clock_now(), wait = deadline > now ? deadline - now : 0;
    struct timespec timeout = {(time_t)(wait / SECOND), (long)(wait % SECOND)};
    ppoll(sources, G_N_ELEMENTS(sources), deadline == NEVER ? NULL : &timeout, NULL);
    if (sources[0].revents)
        read_message(self);
    if (sources[1].revents)
        read_signals(self);
}

static void run(struct server *self)
{
    for (;;) {
        uint64_t deadline = tracer_run(&self->tracer);
        do
            reap(self);
        while (tracer_expects_stop(&self->tracer));
        if (self->has_news || self->tracer.has_news)
            send(self->socket, &(struct message){0}, sizeof(struct message),
                 MSG_DONTWAIT | MSG_NOSIGNAL);
        self->has_news = self->tracer.has_news = false;
        if (self->leaves_at != NEVER &&
            (self->tracer.attached == 0 ||
             (clock_now() > self->leaves_at && !tracer_is_repairing(&self->tracer))))
            return;
        wait_for_work(self, deadline);
    }
}

/* Whoever reads a pipe that we have inherited must not wait for us. */
static void close_all_but(int fd)
{
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    int last = 0;
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));)
        last = (int)g_ascii_strtoll(name, NULL, 10);
    g_clear_pointer(&descriptors, g_dir_close);
    for (int other = 0; other <= last; other++)
        if (other != fd)
            close(other);
}

_Noreturn void serve(pid_t recorder, int socket, struct shared *shared, const int gate[2],
                     char **words, char **environment)
{
    static struct server self;
    self = (struct server){socket, .shared = shared, .recorder = recorder, .leaves_at = NEVER};
    /* Daemons stay our descendants, which is what Yama asks of a tracer. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* With a command it stays in the process group, to see which signals go to all of that. */
    if (words)
        self.command = command_fork(gate, words, environment);
    else
        setpgid(0, 0);
    struct message first = {.sender = self.command < 0 ? -errno : self.command};

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    close_all_but(socket);
    self.signals = signalfd(-1, &all, SFD_NONBLOCK);
    /* Not ours, so that `pkill unspool` is not taken for a signal to the group. */
    prctl(PR_SET_NAME, "supervisor");
    thread_be_prompt();
    tracer_init(&self.tracer, shared->stops);
    send(socket, &first, sizeof first, MSG_NOSIGNAL);
    run(&self);
    _exit(0);
}
