#include "unwind/recipe.h"

#include <glib.h>

struct extent {
    size_t from, to;
};

static void take_in(struct extent *extent, size_t offset, size_t size)
{
    extent->from = extent->to ? MIN(extent->from, offset) : offset;
    extent->to = MAX(extent->to, offset + size);
}

static size_t tested_size(const struct recipe_link *link)
{
    if (link->test != TEST_BITS_ARE && link->test != TEST_BITS_ARE_NOT)
        return sizeof(uint64_t);
    return link->mask > UINT8_MAX ? sizeof link->mask : 1;
}

/* False if its fields lie too far apart. */
static bool complete_step(struct recipe_step *step, size_t first_step)
{
    struct extent extent = {step->from, step->to};
    struct recipe_link *kept = step->links;
    for (struct recipe_link *link = step->links; link < step->links + RECIPE_LINKS; link++) {
        if (link->kind == LINK_NONE)
            continue;
        if (link->kind == LINK_TAGGED)
            take_in(&extent, link->length, sizeof(uint64_t));
        if (link->kind != LINK_WITHIN)
            take_in(&extent, link->offset, sizeof(uint64_t));
        if (link->test != TEST_NONE)
            take_in(&extent, link->tested, tested_size(link));
        if (link->step == RECIPE_RUN)
            take_in(&extent, link->length, sizeof(uint64_t));
        else
            link->step += first_step;
        *kept++ = *link;
    }
    step->link_count = kept - step->links;
    step->from = extent.from;
    step->to = extent.to;
    return extent.to <= UINT16_MAX && extent.to - extent.from <= RECIPE_LARGEST_STEP;
}

void recipe_add(struct recipe *recipe, const struct recipe_start *starts, size_t start_count,
                const struct recipe_step *steps, size_t step_count)
{
    size_t first_step = recipe->step_count;
    if (recipe->start_count + start_count > RECIPE_STARTS || first_step + step_count > RECIPE_STEPS)
        return;
    memcpy(&recipe->steps[first_step], steps, step_count * sizeof *steps);
    for (size_t i = 0; i < step_count; i++)
        if (!complete_step(&recipe->steps[first_step + i], first_step))
            return;
    recipe->step_count += step_count;
    for (size_t i = 0; i < start_count; i++) {
        struct recipe_start *start = &recipe->starts[recipe->start_count++];
        *start = starts[i];
        start->step += first_step;
    }
}

bool recipe_equals(const struct recipe *one, const struct recipe *other)
{
    return memcmp(one, other, offsetof(struct recipe, steps[one->step_count])) == 0;
}
