#include "probes/listing.h"

#include "base/text.h"

static char *printable(const char *text)
{
    return text ? text_printable(text, -1) : NULL;
}

static void clear_argument(void *data)
{
    struct probe_argument *argument = data;
    g_free(argument->type);
    g_free(argument->name);
}

static void free_probe(void *data)
{
    struct listed_probe *probe = data;
    if (!probe)
        return;
    g_free(probe->provider);
    g_free(probe->name);
    g_free(probe->path);
    g_free(probe->operands);
    g_array_unref(probe->arguments);
    g_free(probe);
}

GPtrArray *listing_new(void)
{
    return g_ptr_array_new_with_free_func(free_probe);
}

struct listed_probe *listing_add(GPtrArray *listing, const char *provider, const char *name,
                                 const char *path)
{
    struct listed_probe *probe = g_new(struct listed_probe, 1);
    *probe = (struct listed_probe){
        .provider = printable(provider),
        .name = printable(name),
        .arguments = g_array_new(false, false, sizeof(struct probe_argument)),
        .sites = 1,
        .path = printable(path),
    };
    g_array_set_clear_func(probe->arguments, clear_argument);
    g_ptr_array_add(listing, probe);
    return probe;
}

void listed_probe_add_argument(struct listed_probe *probe, const char *type, const char *name)
{
    struct probe_argument argument = {printable(type), printable(name)};
    g_array_append_val(probe->arguments, argument);
}

static int compare(const void *left, const void *right)
{
    const struct listed_probe *a = *(struct listed_probe *const *)left;
    const struct listed_probe *b = *(struct listed_probe *const *)right;
    int order = strcmp(a->provider, b->provider);
    order = order ?: strcmp(a->name, b->name);
    order = order ?: g_strcmp0(a->path, b->path);
    order = order ?: (int)a->state - (int)b->state;
    order = order ?: (int)a->arguments->len - (int)b->arguments->len;
    for (unsigned i = 0; !order && i < a->arguments->len; i++)
        order = strcmp(listed_argument(a, i)->type, listed_argument(b, i)->type);
    return order;
}

void listing_tidy(GPtrArray *listing)
{
    g_ptr_array_sort(listing, compare);
    struct listed_probe **probes = (struct listed_probe **)listing->pdata;
    unsigned kept = 0;
    for (unsigned i = 0; i < listing->len; i++) {
        struct listed_probe *probe = g_steal_pointer(&probes[i]);
        if (kept > 0 && compare(&probes[kept - 1], &probe) == 0) {
            probes[kept - 1]->sites += probe->sites;
            free_probe(probe);
        } else {
            probes[kept++] = probe;
        }
    }
    g_ptr_array_set_size(listing, kept);
}
