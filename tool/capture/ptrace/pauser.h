/* Samples chosen threads by reading their stacks while they stand still. */
#pragma once

#include "capture/engine.h"

enum pauser_mode {
    PAUSER_CPU,     /* one sample for each period of CPU time used */
    PAUSER_WALL,    /* one for each period of time */
    PAUSER_BLOCKED, /* one for each period spent blocked; it never stops a thread */
};

struct pauser_client {
    void *context;
    /* Optional. After each stop; `verdict` is NULL if it was refused. False gives the thread up. */
    bool (*stopped)(void *context, pid_t tid, const struct walk_result *result, bool in_kernel);
    /* Optional. */
    void (*ended)(void *context, struct process thread);
    /* Optional. It has run since the last look, or may be running. No tick is then left out. */
    void (*stirred)(void *context, struct process thread);
};

struct pauser;

struct pauser *pauser_new(const struct capture_plan *plan, enum pauser_mode mode,
                          struct pauser_client client);
void pauser_free(struct pauser *pauser);

/* False if it is followed already, or gone. A new thread is owed the CPU time that it has used. */
bool pauser_follow(struct pauser *pauser, struct process thread, bool is_new);

/*
 * In CPU mode; false if it is not followed. While perf events copy its stack outside the kernel,
 * only its stops in the kernel are unwound and delivered, and the less time it spends there the
 * fewer it has.
 */
bool pauser_leave_to_copies(struct pauser *pauser, pid_t tid, bool is_copied);
void pauser_note_copy(struct pauser *pauser, pid_t tid);

/* For a followed thread: gives earlier time to a stop in the kernel. False if it is too much. */
bool pauser_owe_kernel_time(struct pauser *pauser, pid_t tid, uint64_t periods);

/* As in struct engine_ops. */
uint64_t pauser_run(struct pauser *pauser);
void pauser_let_go(struct pauser *pauser);
void pauser_account(struct pauser *pauser);
void pauser_stop(struct pauser *pauser);

bool pauser_awaits_stops(const struct pauser *pauser);

/* Whether its last tick came far too late. */
bool pauser_was_starved(const struct pauser *pauser);

/* The periods that it has delivered or counted as lost, or is yet to. */
uint64_t pauser_count(const struct pauser *pauser);
