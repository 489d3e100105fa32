#include "sys/clock.h"
#include "trace/timebase.h"
#include "unit.h"

#define HOUR (3600 * USP_SECOND)

/* A 3 GHz counter, beside a clock that NTP slews by 500 ppm one way and then the other. */
static uint64_t clock_at(uint64_t ticks)
{
    uint64_t time = ticks / 3, phase = time % (2 * HOUR);
    return time + (phase < HOUR ? phase : 2 * HOUR - phase) / 2000;
}

TEST(stays_with_a_slewing_clock_for_hours)
{
    const uint64_t period = 3 * (50 * USP_MILLISECOND);
    struct timebase timebase = {0};
    usp_timebase_mark(&timebase, 0, 0);
    for (uint64_t ticks = period; ticks < 3 * (5 * HOUR); ticks += period) {
        usp_timebase_mark(&timebase, ticks, clock_at(ticks));
        uint64_t event = ticks - period / 7;
        assert_in_range(usp_timebase_convert(&timebase, event), clock_at(event) - 3,
                        clock_at(event) + 3);
    }
}

TEST(keeps_order_and_stays_within_its_marks)
{
    struct timebase timebase = {0};
    for (uint64_t i = 1; i <= 100; i++)
        usp_timebase_mark(&timebase, 1000 * i, 500 * i + i * i % 400);
    uint64_t previous = 501;
    for (uint64_t ticks = 0; ticks < 110000; ticks++) {
        uint64_t time = usp_timebase_convert(&timebase, ticks);
        assert_in_range(time, previous, 50000);
        previous = time;
    }
    assert_int_equal(usp_timebase_convert(&timebase, UINT64_MAX), 50000);
}

TEST(starts_again_when_the_counter_does)
{
    struct timebase timebase = {0};
    usp_timebase_mark(&timebase, 9000, 100);
    usp_timebase_mark(&timebase, 10, 200);
    usp_timebase_mark(&timebase, 30, 300);
    assert_int_equal(usp_timebase_convert(&timebase, 20), 250);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stays_with_a_slewing_clock_for_hours),
        cmocka_unit_test(keeps_order_and_stays_within_its_marks),
        cmocka_unit_test(starts_again_when_the_counter_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
