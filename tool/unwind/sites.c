#include "unwind/sites.h"

enum {
    RECENT_BITS = 12
};

struct sites {
    const struct site_resolver *resolver;
    void *context;
    GTree *by_key;
    GPtrArray *forgotten, *spare;
    struct site *recent[1 << RECENT_BITS]; /* in front of the tree */
};

static int compare_keys(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

struct sites *sites_new(const struct site_resolver *resolver, void *context)
{
    struct sites *sites = g_new0(struct sites, 1);
    sites->resolver = resolver;
    sites->context = context;
    sites->by_key = g_tree_new(compare_keys);
    sites->forgotten = g_ptr_array_new();
    sites->spare = g_ptr_array_new_with_free_func(g_free);
    return sites;
}

void sites_free(struct sites *sites)
{
    sites_forget(sites, 0, UINT64_MAX);
    sites_recycle(sites);
    g_tree_unref(sites->by_key);
    g_ptr_array_unref(sites->forgotten);
    g_ptr_array_unref(sites->spare);
    g_free(sites);
}

static struct site *describe(struct sites *sites, site_key key)
{
    GPtrArray *spare = sites->spare;
    size_t size = sites->resolver->site_size;
    struct site *site =
        spare->len ? g_ptr_array_steal_index_fast(spare, spare->len - 1) : g_malloc(size);
    memset(site, 0, size);
    site->key = key;
    site->last_caller = site;
    if (!sites->resolver->describe(sites->context, site)) {
        site->key = SITE_FORGOTTEN;
        g_ptr_array_add(spare, site);
        return NULL;
    }
    g_tree_insert(sites->by_key, GSIZE_TO_POINTER(key), site);
    return site;
}

struct site *sites_get(struct sites *sites, site_key key)
{
    struct site **recent = &sites->recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    if (!*recent || (*recent)->key != key) {
        struct site *site = g_tree_lookup(sites->by_key, GSIZE_TO_POINTER(key));
        *recent = site ? site : describe(sites, key);
    }
    return *recent;
}

const struct rule *sites_second_rule(struct sites *sites, struct site *site)
{
    if (!site->has_second_rule && site->key != SITE_FORGOTTEN)
        sites->resolver->infer(sites->context, site, &site->second_rule);
    site->has_second_rule = true;
    return &site->second_rule;
}

bool sites_is_return_address(struct sites *sites, uint64_t word)
{
    return sites->resolver->is_return_address(sites->context, word);
}

bool sites_may_call(struct sites *sites, struct site *caller, uint64_t function)
{
    if (caller->known_callee != function &&
        sites->resolver->may_call(sites->context, key_pc(caller->key), function))
        caller->known_callee = function;
    return caller->known_callee == function;
}

void sites_forget(struct sites *sites, uint64_t start, uint64_t end)
{
    GTreeNode *node;
    while ((node = g_tree_lower_bound(sites->by_key, GSIZE_TO_POINTER(key_of_pc(start))))) {
        struct site *site = g_tree_node_value(node);
        if (key_address(site->key) >= end)
            break;
        g_tree_remove(sites->by_key, GSIZE_TO_POINTER(site->key));
        site->key = SITE_FORGOTTEN;
        g_ptr_array_add(sites->forgotten, site);
    }
}

void sites_recycle(struct sites *sites)
{
    while (sites->forgotten->len > 0) {
        struct site *site =
            g_ptr_array_steal_index_fast(sites->forgotten, sites->forgotten->len - 1);
        sites->resolver->release(site);
        rule_clear(&site->rule);
        rule_clear(&site->second_rule);
        g_ptr_array_add(sites->spare, site);
    }
}
