/*
 * Compares what an engine has counted with the targets' own CPU clocks, which leave out the time
 * that a host steals. What is missing, as of threads too brief to be sampled, is then labelled.
 */
#pragma once

#include "capture/engine.h"

struct cpu_account;

struct cpu_account *cpu_account_new(const struct capture_plan *plan);
void cpu_account_free(struct cpu_account *self);

/* A process that `is_new` has used all of its time since the recording began. */
void cpu_account_follow(struct cpu_account *self, pid_t pid, bool is_new);

/* Reads the clocks, if that is due or `is_final`. True if it did, and the engine is to settle. */
bool cpu_account_read(struct cpu_account *self, bool is_final);

/* The periods up to that reading beyond `counted`, or 0 if they are too few to tell from noise. */
uint64_t cpu_account_missing(const struct cpu_account *self, uint64_t counted);

/* Settles for those: as a labelled stack, or as samples that were lost. */
void cpu_account_label(struct cpu_account *self, uint64_t periods, enum outcome reason);
void cpu_account_lose(struct cpu_account *self, uint64_t periods, enum loss_type reason);

/* Leaves what is missing or in excess so far out of later counts, as for another file. */
void cpu_account_close_period(struct cpu_account *self, uint64_t counted);
