/*
 * Which allocations are sampled, and what each stands for.
 *
 * The bytes that a thread allocates are cut into windows, and one byte of each is chosen at random.
 * Every byte has the same chance, so estimates have no bias, whatever the program's rhythm. Unlike
 * with exponential intervals, a phase of the program is counted to within a window at either end.
 *
 * Where samples would cost too much, they are thinned in the same way, and the rest weigh more.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct windows {
    uint64_t length;
    uint64_t passed, chosen; /* places in the present one */
    uint64_t random;
};

void usp_windows_init(struct windows *windows, uint64_t length, uint64_t seed);

/* Goes on by at most one length, and returns how many chosen places that has passed. */
unsigned usp_windows_advance(struct windows *windows, uint64_t amount);

/* How far it can go and pass neither a chosen place nor an end. Less than the length. */
static inline uint64_t windows_room(const struct windows *windows)
{
    return (windows->passed <= windows->chosen ? windows->chosen : windows->length - 1) -
           windows->passed;
}

/* What a process spends on one kind of work. All of its threads share it. */
struct budget {
    _Atomic uint64_t paid_until; /* when it will have earned what it has spent */
    _Atomic uint64_t bytes;      /* that its samples have stood for */
};

/* `price` is the time in which the process earns the cost of what it has just done. */
void usp_budget_spend(struct budget *budget, uint64_t now, uint64_t price, uint64_t bytes);

/* How far apart a thread's samples must be to fit a budget. */
struct pace {
    uint64_t length; /* of a window */
    uint64_t set_at, lifetime, bytes_since;
};

/* Takes note of a sample, and returns the length. */
uint64_t usp_pace_advance(struct pace *pace, const struct budget *budget, uint64_t now,
                          uint64_t bytes);

/* Leaves out time that the thread has spent on a sample, which says nothing of the program. */
static inline void pace_skip(struct pace *pace, uint64_t time)
{
    pace->set_at += time;
}

/*
 * What a sample stands for from here on, or 0 if it is dropped. The windows may be all zeros at
 * first. Each keeps the length that it began with.
 */
uint64_t usp_thin(struct windows *windows, uint64_t length, uint64_t seed, uint64_t bytes);
