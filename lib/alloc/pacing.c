#include "alloc/pacing.h"

#include "sys/clock.h"

#define LONGEST_SAVING (USP_SECOND / 2) /* of a budget that is not used */
#define SHORTEST_LIFETIME (USP_SECOND / 50)

enum {
    /* A debt is repaid over this many samples, so that one slow sample leaves no long gap. */
    INSTALMENTS = 32,
    /*
     * Whatever the debt, no window is longer than this part of all bytes so far. A short program
     * so gets enough samples, and a long one few more, as their number grows with the logarithm.
     */
    FEWEST_WINDOWS = 160,
    OUTDATED_RATIO = 16,
};

/* SplitMix64. */
static uint64_t choose(struct windows *windows)
{
    uint64_t bits = windows->random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint64_t)((unsigned __int128)(bits ^ bits >> 31) * windows->length >> 64);
}

void usp_windows_init(struct windows *windows, uint64_t length, uint64_t seed)
{
    *windows = (struct windows){length, .random = seed};
    windows->chosen = choose(windows);
}

unsigned usp_windows_advance(struct windows *windows, uint64_t amount)
{
    uint64_t end = windows->passed + amount;
    unsigned hits = windows->passed <= windows->chosen && windows->chosen < end;
    if (end >= windows->length) {
        end -= windows->length;
        windows->chosen = choose(windows);
        hits += windows->chosen < end;
    }
    windows->passed = end;
    return hits;
}

void usp_budget_spend(struct budget *budget, uint64_t now, uint64_t price, uint64_t bytes)
{
    uint64_t paid = budget->paid_until;
    if (paid + LONGEST_SAVING < now)
        atomic_compare_exchange_strong(&budget->paid_until, &paid, now - LONGEST_SAVING);
    budget->paid_until += price;
    budget->bytes += bytes;
}

/* The deeper the debt, the longer the windows, until samples cost just what is earned. */
static void set_pace(struct pace *pace, const struct budget *budget, uint64_t now)
{
    uint64_t paid = budget->paid_until, longest = budget->bytes / FEWEST_WINDOWS;
    uint64_t duration = paid > now ? (paid - now) / INSTALMENTS : 0;
    unsigned __int128 length =
        (unsigned __int128)pace->bytes_since * duration / ((now - pace->set_at) | 1);
    *pace = (struct pace){length < longest ? (uint64_t)length : longest, now,
                          2 * duration + SHORTEST_LIFETIME};
}

uint64_t usp_pace_advance(struct pace *pace, const struct budget *budget, uint64_t now,
                          uint64_t bytes)
{
    if (pace->bytes_since >= pace->length || now - pace->set_at > pace->lifetime)
        set_pace(pace, budget, now);
    pace->bytes_since += bytes;
    return pace->length;
}

uint64_t usp_thin(struct windows *windows, uint64_t length, uint64_t seed, uint64_t bytes)
{
    if (bytes >= length)
        return bytes;
    uint64_t weight = 0, rest = windows->length - windows->passed;
    /* One that was made for a far higher rate is given up. Its bytes have had their chance. */
    if (windows->passed > 0 && windows->length / OUTDATED_RATIO <= length) {
        weight = usp_windows_advance(windows, bytes < rest ? bytes : rest) * windows->length;
        if (bytes <= rest)
            return weight;
        bytes -= rest;
    }
    usp_windows_init(windows, length, windows->random ^ seed);
    return weight + usp_windows_advance(windows, bytes) * length;
}
