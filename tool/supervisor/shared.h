/* What passes between the recorder and the supervisor. */
#pragma once

#include "supervisor/stop.h"

enum {
    MAX_STOPS = 256
};

struct shared {
    _Atomic bool has_exited;
    int status;                  /* as waitpid() gives it */
    _Atomic int stop_signal;     /* by which the command is stopped now, or 0 */
    _Atomic unsigned stop_count; /* how often it has been */
    _Atomic uint64_t reaped_time, reaped_peak;
    struct stop stops[MAX_STOPS];
};

/* Any message says that the memory has changed. The recorder's may also name a signal. */
struct message {
    int signal, code;
    pid_t sender; /* from the supervisor, the first has the command's id here, or -errno */
    uint64_t value;
};
