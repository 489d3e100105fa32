#include "code/ranges.h"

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
