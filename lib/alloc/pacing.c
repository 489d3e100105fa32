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

void usp_thinner_init(struct thinner *thinner, uint64_t now, uint64_t seed)
{
    *thinner = (struct thinner){.opened_at = now, .window.random = seed};
}

/* The deeper the debt, the longer the window, until samples cost just what is earned. */
static void open_window(struct thinner *thinner, const struct budget *budget, uint64_t now)
{
    uint64_t paid = budget->paid_until, longest = budget->bytes / FEWEST_WINDOWS;
    uint64_t duration = paid > now ? (paid - now) / INSTALMENTS : 0;
    unsigned __int128 length =
        (unsigned __int128)thinner->bytes_since * duration / ((now - thinner->opened_at) | 1);
    usp_windows_init(&thinner->window, length < longest ? (uint64_t)length : longest,
                     thinner->window.random);
    thinner->opened_at = now;
    thinner->lifetime = 2 * duration + SHORTEST_LIFETIME;
    thinner->bytes_since = 0;
}

uint64_t usp_thin(struct thinner *thinner, const struct budget *budget, uint64_t now,
                  uint64_t bytes)
{
    struct windows *window = &thinner->window;
    /* One that was made for a far higher rate is given up. Its bytes have had their chance. */
    if (window->passed == 0 || now - thinner->opened_at > thinner->lifetime)
        open_window(thinner, budget, now);
    thinner->bytes_since += bytes;
    uint64_t weight = 0;
    while (bytes < window->length) {
        uint64_t length = window->length, rest = length - window->passed;
        weight += usp_windows_advance(window, bytes < rest ? bytes : rest) * length;
        if (bytes <= rest)
            return weight;
        bytes -= rest;
        open_window(thinner, budget, now);
        thinner->bytes_since = bytes;
    }
    return weight + bytes;
}
