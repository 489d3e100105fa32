#include "alloc/pacing.h"

#include <stdbool.h>

#include "sys/clock.h"

#define CERTAIN (UINT64_C(1) << 32)
#define LONGEST_SAVING (USP_SECOND / 2) /* of a budget that is not used */
#define MAX_STRIDE (UINT64_C(1) << 50)

enum {
    /* A debt is repaid over this many samples, so that one slow sample leaves no long gap. */
    INSTALMENTS = 32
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

void usp_budget_spend(struct budget *budget, uint64_t now, uint64_t price)
{
    uint64_t paid = budget->paid_until;
    if (paid + LONGEST_SAVING < now)
        atomic_compare_exchange_strong(&budget->paid_until, &paid, now - LONGEST_SAVING);
    budget->paid_until += price;
}

void usp_thinner_init(struct thinner *thinner, uint64_t now, uint64_t seed)
{
    *thinner = (struct thinner){.planned_at = now};
    usp_windows_init(&thinner->chances, CERTAIN, seed);
}

/* The deeper the debt, the further apart the samples, until they cost just what is earned. */
static void plan(struct thinner *thinner, const struct budget *budget, uint64_t now)
{
    uint64_t paid = atomic_load_explicit(&budget->paid_until, memory_order_relaxed);
    thinner->spacing = paid > now ? (paid - now) / INSTALMENTS : 0;
    unsigned __int128 stride = (unsigned __int128)thinner->bytes_since * thinner->spacing /
                               ((now - thinner->planned_at) | 1);
    thinner->stride = stride < MAX_STRIDE ? (uint64_t)stride : MAX_STRIDE;
    thinner->planned_at = now;
    thinner->bytes_since = 0;
    /* The debt tells whether the old window's place has passed, so going on there would be biased.
     */
    usp_windows_init(&thinner->chances, CERTAIN, thinner->chances.random);
}

uint64_t usp_thin(struct thinner *thinner, const struct budget *budget, uint64_t now,
                  uint64_t bytes)
{
    bool is_outdated = now - thinner->planned_at >= 2 * thinner->spacing;
    if (is_outdated || thinner->bytes_since >= thinner->stride)
        plan(thinner, budget, now);
    thinner->bytes_since += bytes;
    uint64_t stride = thinner->stride;
    if (bytes >= stride)
        return bytes;
    uint64_t chance = (uint64_t)((unsigned __int128)bytes * CERTAIN / stride);
    return usp_windows_advance(&thinner->chances, chance) * stride;
}
