/* Which threads the pauser looks at in each tick, so that those that sleep cost next to nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum rest {
    REST_NONE,
    REST_LIGHT, /* it has woken lately, and may well again */
    REST_DEEP,
    REST_COUNT,
};

/* A part of each thread's state. */
struct rota_entry {
    GList link;
    enum rest rest;
    struct household *household;
    uint64_t clock, stirred_at;
    uint64_t put_off_until; /* for its owner to set, while a look would be of no use */
    unsigned still_looks;
    bool has_woken;
};

struct rota;

/* `look` may remove the thread that it is given. Sleepers get one look in `stride` ticks at most.
 */
struct rota *rota_new(uint64_t period, unsigned stride, void (*look)(void *context, void *thread),
                      void *context);
void rota_free(struct rota *self);

/* `clock` is the thread's CPU time. */
void rota_add(struct rota *self, struct rota_entry *entry, void *thread, pid_t pid, uint64_t clock);
void rota_remove(struct rota *self, struct rota_entry *entry);

/* Tells what a look has found. */
void rota_note(struct rota *self, struct rota_entry *entry, uint64_t clock, bool has_stirred);

void rota_tick(struct rota *self, uint64_t now);

/* Until when no tick is needed. */
uint64_t rota_idle_until(const struct rota *self);

/* When its process's clock last showed that no sleeper had run, or 0. */
uint64_t rota_quiet_at(const struct rota_entry *entry);
