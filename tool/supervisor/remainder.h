/* Which system calls a pending signal can cut short, and what is then left of them. */
#pragma once

#include <errno.h>
#include <sys/socket.h>

#include "process/system_call.h"

/* The kernel's own results, which it turns into a restart or EINTR. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514, /* a restart, unless a signal handler runs first */
    ERESTART_RESTARTBLOCK = 516,
};

static inline bool is_interruption(long result)
{
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

/* It is copied into the thread's memory, where its calls point into it. */
struct remainder_data {
    struct iovec piece;
    struct msghdr messages[2];
};

/* A vector takes two calls: one for the rest of the piece that was cut, one for those after it. */
struct remainder {
    struct system_call call;
    int64_t first_size; /* after a result of this, or never if -1, the call is made again with: */
    uint64_t then[2];   /* its second and third arguments */
    struct remainder_data data;
};

/* False if the call returned `done` for a reason of its own. `data` is where that will be put. */
bool remainder_find(struct process thread, const struct system_call *call, uint64_t done,
                    uint64_t data, struct remainder *remainder);

/*
 * A program that has run no instruction yet can be started again, once we have let go. False unless
 * it lacks a privilege for having been traced.
 */
bool remainder_of_exec(struct process thread, uint64_t sp, struct system_call *again);
