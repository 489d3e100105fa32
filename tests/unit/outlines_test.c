/* What is kept of a long list of registered code, and how it is read. */
#include <sys/mman.h>
#include <unistd.h>

#include "jit/outlines.h"
#include "process/read_ahead.h"
#include "unit.h"

static bool add(struct outlines *outlines, struct range range, uint64_t entry, uint64_t walk)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof range);
    g_array_append_val(ranges, range);
    return outlines_add(outlines, ranges, entry, 7, walk);
}

static struct outline at(struct outlines *outlines, uint64_t address)
{
    struct outline found = {0};
    outlines_find(outlines, address, &found);
    return found;
}

TEST(the_newer_entry_wins_in_whatever_order_they_are_read)
{
    struct outlines *outlines = outlines_new(0);
    add(outlines, (struct range){10, 20}, 1, 5);
    add(outlines, (struct range){15, 30}, 2, 5);
    add(outlines, (struct range){5, 12}, 3, 4);
    assert_int_equal(at(outlines, 11).entry, 1);
    assert_int_equal(at(outlines, 25).entry, 0);
    assert_null(outlines_take_news(outlines, 0).vacated);

    add(outlines, (struct range){18, 22}, 4, 6);
    assert_int_equal(at(outlines, 19).entry, 4);
    assert_int_equal(at(outlines, 11).entry, 0);
    g_autoptr(GArray) vacated = outlines_take_news(outlines, 0).vacated;
    assert_int_equal(vacated->len, 1);
    assert_int_equal(g_array_index(vacated, struct range, 0).start, 10);
    assert_false(outlines_allow(outlines, vacated, 1));
    assert_true(outlines_allow(outlines, vacated, 4));
    outlines_free(outlines);
}

TEST(a_pass_keeps_the_dates_of_what_it_meets_and_drops_what_is_older)
{
    struct outlines *outlines = outlines_new(3);
    add(outlines, (struct range){10, 20}, 1, 1);
    add(outlines, (struct range){20, 30}, 2, 1);
    outlines_take_news(outlines, 9);
    add(outlines, (struct range){30, 40}, 3, 3);
    assert_false(add(outlines, (struct range){10, 20}, 1, 2));
    outlines_drop_older(outlines, 2);
    assert_int_equal(at(outlines, 10).first_poll, 3);
    assert_int_equal(at(outlines, 20).entry, 0);
    assert_int_equal(at(outlines, 30).first_poll, 9);
    outlines_free(outlines);
}

TEST(reading_ahead_gives_the_same_bytes_up_to_either_end_of_a_mapping)
{
    const size_t page = getpagesize(), size = 40 * page, stride = 1000;
    uint8_t *all = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *bytes = all + page, found[24];
    assert_int_equal(mprotect(bytes, size, PROT_READ | PROT_WRITE), 0);
    for (size_t i = 0; i < size; i++)
        bytes[i] = i % 251;
    struct process self = {getpid(), getpid()};
    for (int descends = 0; descends < 2; descends++) {
        struct read_ahead ahead = {0};
        size_t widest = 0;
        for (size_t step = 0; step + sizeof found <= size; step += stride) {
            const uint8_t *next = bytes + (descends ? size - sizeof found - step : step);
            assert_true(read_ahead(&ahead, &self, (uint64_t)next, found, sizeof found));
            assert_memory_equal(found, next, sizeof found);
            widest = MAX(widest, ahead.size);
        }
        assert_true(widest > 10 * stride);
        assert_false(read_ahead(&ahead, &self, (uint64_t)bytes + size - 1, found, sizeof found));
        read_ahead_clear(&ahead);
    }
    munmap(all, size + 2 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newer_entry_wins_in_whatever_order_they_are_read),
        cmocka_unit_test(a_pass_keeps_the_dates_of_what_it_meets_and_drops_what_is_older),
        cmocka_unit_test(reading_ahead_gives_the_same_bytes_up_to_either_end_of_a_mapping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
