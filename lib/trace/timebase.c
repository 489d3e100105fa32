#include "trace/timebase.h"

#include <string.h>

#include "sys/clock.h"

static void aim(struct time_mark *mark, const struct time_mark *next)
{
    unsigned __int128 nanoseconds = next->nanoseconds - mark->nanoseconds;
    mark->rate = (nanoseconds << 32) / (next->ticks - mark->ticks);
}

void usp_timebase_mark(struct timebase *timebase, uint64_t ticks, uint64_t nanoseconds)
{
    struct time_mark *marks = timebase->marks;
    /* Some machines reset the counter when they sleep. Earlier marks then mean nothing. */
    if (timebase->count > 0 && ticks < marks[timebase->count - 1].ticks)
        timebase->count = 0;
    if (timebase->count > 0 && ticks == marks[timebase->count - 1].ticks)
        return;
    if (timebase->count == TIMEBASE_MARKS) {
        memmove(&marks[1], &marks[2], (--timebase->count - 1) * sizeof *marks);
        aim(&marks[0], &marks[1]);
    }
    marks[timebase->count] = (struct time_mark){ticks, nanoseconds, 0};
    if (timebase->count > 0)
        aim(&marks[timebase->count - 1], &marks[timebase->count]);
    timebase->count++;
}

/* Of a few tries, the quickest is the one that was not interrupted. */
void usp_timebase_mark_now(struct timebase *timebase)
{
    uint64_t shortest = UINT64_MAX, ticks = 0, nanoseconds = 0;
    for (int attempt = 0; attempt < 4; attempt++) {
        uint64_t before = usp_sys_counter(), now = usp_sys_now(), after = usp_sys_counter();
        if (after - before < shortest) {
            shortest = after - before;
            ticks = before + shortest / 2;
            nanoseconds = now;
        }
    }
    usp_timebase_mark(timebase, ticks, nanoseconds);
}

uint64_t usp_timebase_convert(const struct timebase *timebase, uint64_t ticks)
{
    const struct time_mark *mark = &timebase->marks[timebase->count - 1];
    while (mark > timebase->marks && ticks < mark->ticks)
        mark--;
    uint64_t elapsed = ticks > mark->ticks ? ticks - mark->ticks : 0;
    return mark->nanoseconds + (uint64_t)((unsigned __int128)elapsed * mark->rate >> 32);
}
