/*
 * A signal for the recorder is meant for its command. But one that went to the process group has
 * reached the command already, and nothing in it says so. The supervisor is in that group too, so
 * it can tell: the kernel signals the newest member first, and it is newer than the recorder.
 */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#include "supervisor/shared.h"

struct relay {
    struct {
        unsigned count;
        pid_t sender;
        uint64_t time;
    } received[NSIG];
};

/* Notes a signal that the supervisor itself has had. */
void relay_note(struct relay *relay, const struct signalfd_siginfo *signal);

/* Passes on one that the recorder has had, if the command has not. */
void relay_signal(struct relay *relay, const struct message *message, pid_t command);
