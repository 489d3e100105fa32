#include "supervisor/relay.h"

#include <unistd.h>

#include "base/clock.h"

/* The recorder may have had two as one, and the second must not hide a later signal. */
#define MEMORY (2 * SECOND)

static unsigned count_from(const struct relay *relay, int number, pid_t sender)
{
    bool is_recent = clock_now() - relay->received[number].time < MEMORY;
    return is_recent && relay->received[number].sender == sender ? relay->received[number].count
                                                                 : 0;
}

void relay_note(struct relay *relay, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    relay->received[number].count = count_from(relay, number, (pid_t)signal->ssi_pid) + 1;
    relay->received[number].sender = (pid_t)signal->ssi_pid;
    relay->received[number].time = clock_now();
}

void relay_signal(struct relay *relay, const struct message *message, pid_t command)
{
    if (count_from(relay, message->signal, message->sender) > 0) {
        relay->received[message->signal].count--;
        /* In the recorder's place it would have led our group, and made no new one as `timeout`
         * does. */
        if (getpgid(command) == command && getpgrp() == getppid())
            kill(-command, message->signal);
    } else if (message->code == SI_QUEUE) {
        sigqueue(command, message->signal, (union sigval){.sival_ptr = (void *)message->value});
    } else {
        kill(command, message->signal);
    }
}
