#include "alloc/memo.h"

#include <stdbool.h>

#include "sys/clock.h"

#define LIFETIME USP_SECOND /* for the modules that libc unloads by itself */

static bool is_fresh(const struct memos *memos, const struct memo_key *key, uint64_t now)
{
    return key->generation == memos->generation && now - key->made_at < LIFETIME;
}

static bool all_hold(const struct witness *witnesses, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (*witnesses[i].address != witnesses[i].value)
            return false;
    return true;
}

uint64_t usp_memos_recall(struct memos *memos, const struct occasion *occasion,
                          uint64_t first_stack)
{
    unsigned index = occasion_hash(occasion) % MEMO_SETS;
    struct memo_set *set = &memos->sets[index];
    if (memos->unloading || atomic_flag_test_and_set(&set->is_busy))
        return 0;
    uint64_t stack = 0;
    for (unsigned way = 0; way < MEMO_WAYS && !stack; way++) {
        const struct memo_key *key = &set->keys[way];
        if (key->sp == occasion->position.sp && key->caller == occasion->caller &&
            key->stack >= first_stack && is_fresh(memos, key, occasion->time) &&
            all_hold(memos->witnesses[way][index], key->count))
            stack = key->stack;
    }
    atomic_flag_clear(&set->is_busy);
    return stack;
}

static unsigned choose_way(const struct memos *memos, struct memo_set *set, uint64_t now)
{
    for (unsigned way = 0; way < MEMO_WAYS; way++)
        if (!set->keys[way].count || !is_fresh(memos, &set->keys[way], now))
            return way;
    return set->next++ % MEMO_WAYS;
}

void usp_memos_add(struct memos *memos, const struct occasion *occasion,
                   const struct question *answered)
{
    unsigned index = occasion_hash(occasion) % MEMO_SETS;
    struct memo_set *set = &memos->sets[index];
    uint64_t count = answered->witnesses.count;
    if (count == 0 || count > MAX_WITNESSES || atomic_flag_test_and_set(&set->is_busy))
        return;
    unsigned way = choose_way(memos, set, occasion->time);
    set->keys[way] = (struct memo_key){occasion->position.sp, occasion->caller,  answered->stack,
                                       occasion->time,        memos->generation, count};
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t *address = (const uint64_t *)answered->witnesses.addresses[i];
        memos->witnesses[way][index][i] = (struct witness){address, *address};
    }
    atomic_flag_clear(&set->is_busy);
}
