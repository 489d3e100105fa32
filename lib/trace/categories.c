#include "trace/categories.h"

#include <errno.h>
#include <stdlib.h>

#include <unspool/trace.h>

#include "sys/manners.h"

/* There is one for each pattern ever given, and none is freed, so that readers need no lock. */
struct rule {
    struct rule *next;
    _Atomic uint64_t verdict; /* when it was last set, above a bit for on */
    size_t size;
    char pattern[];
};

_Atomic uint64_t usp_category_epoch = 2;

static struct rule *_Atomic rules;
static _Atomic uint64_t switches;

static bool matches(const struct rule *rule, const char *category)
{
    bool is_prefix = rule->size > 0 && rule->pattern[rule->size - 1] == '*';
    return strncmp(rule->pattern, category, is_prefix ? rule->size - 1 : rule->size + 1) == 0;
}

bool usp_category_is_on(const char *category)
{
    uint64_t latest = true;
    for (const struct rule *rule = rules; rule; rule = rule->next) {
        uint64_t verdict = rule->verdict;
        if (verdict > latest && matches(rule, category ? category : ""))
            latest = verdict;
    }
    return latest & 1;
}

static struct rule *rule_for(const char *pattern, size_t size)
{
    for (struct rule *rule = rules; rule; rule = rule->next)
        if (rule->size == size && memcmp(rule->pattern, pattern, size) == 0)
            return rule;
    struct rule *rule = calloc(1, sizeof *rule + size + 1);
    if (!rule)
        return NULL;
    rule->size = size;
    memcpy(rule->pattern, pattern, size);
    rule->next = rules;
    while (!atomic_compare_exchange_weak(&rules, &rule->next, rule)) {
    }
    return rule;
}

static int set(const char *pattern, size_t size, bool on)
{
    USP_KEEP_ERRNO;
    struct rule *rule = rule_for(pattern, size);
    if (!rule)
        return -ENOMEM;
    rule->verdict = ++switches << 1 | on;
    usp_category_epoch += 2;
    return 0;
}

int usp_trace_set_category(const char *pattern, bool on)
{
    return pattern ? set(pattern, strlen(pattern), on) : -EINVAL;
}

void usp_categories_apply(const char *list)
{
    static const char separators[] = ", \t\r\n";
    list += strspn(list, separators);
    if (*list && *list != '-')
        usp_trace_set_category("*", false);
    while (*list) {
        size_t size = strcspn(list, separators), sign = *list == '-';
        set(list + sign, size - sign, !sign);
        list += size + strspn(list + size, separators);
    }
}
