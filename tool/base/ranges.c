#include "base/ranges.h"

/* How many entry points or labels a function may have inside it and still be found after them. */
enum {
    MAX_NESTED = 16
};

static int compare_starts(const void *left, const void *right)
{
    const struct range *one = left, *other = right;
    return (one->start > other->start) - (one->start < other->start);
}

void ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare_starts);
}

static const struct range *element(GArray *ranges, size_t index)
{
    return (const struct range *)(ranges->data + index * g_array_get_element_size(ranges));
}

static size_t count_starting_by(GArray *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (element(ranges, middle)->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const void *ranges_before(GArray *ranges, uint64_t address)
{
    size_t count = count_starting_by(ranges, address);
    return count ? element(ranges, count - 1) : NULL;
}

const void *ranges_find(GArray *ranges, uint64_t address)
{
    size_t count = count_starting_by(ranges, address);
    for (size_t back = 1; back <= MIN(count, MAX_NESTED); back++)
        if (address < element(ranges, count - back)->end)
            return element(ranges, count - back);
    return NULL;
}

/* Keyed by their ends, so that the first element past an address is the one that may hold it. */
static int compare_ends(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return (left > right) - (left < right);
}

GTree *range_tree_new(GDestroyNotify free_element)
{
    return g_tree_new_full(compare_ends, NULL, NULL, free_element);
}

void range_tree_insert(GTree *tree, void *element)
{
    g_tree_insert(tree, GSIZE_TO_POINTER(((struct range *)element)->end), element);
}

void range_tree_remove(GTree *tree, struct range range)
{
    g_tree_remove(tree, GSIZE_TO_POINTER(range.end));
}

void *range_tree_first(GTree *tree, struct range range)
{
    GTreeNode *node = g_tree_upper_bound(tree, GSIZE_TO_POINTER(range.start));
    struct range *found = node ? g_tree_node_value(node) : NULL;
    return found && found->start < range.end ? found : NULL;
}
