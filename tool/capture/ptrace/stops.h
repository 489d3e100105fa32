/* For the pauser: asks for stops, and makes samples of them. */
#pragma once

#include "capture/ptrace/pauser_state.h"

void stops_request(struct pauser *pauser, struct thread *thread, uint64_t now);

/* False unless it has stood still until now. */
bool stops_release(struct pauser *pauser, struct thread *thread);

/* What it has used since its last sample goes to that, if it is little. */
void stops_settle(struct pauser *pauser, struct thread *thread);

/* Deals with the stop that was asked for, if it has come. False if the thread is given up. */
bool stops_collect(struct pauser *pauser, struct thread *thread);
