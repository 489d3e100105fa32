#include "base/progress_bar.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define PATIENCE (400 * MILLISECOND)
#define INTERVAL (100 * MILLISECOND)
#define BAR "=============================="

static uint64_t next_due;
static bool is_showing;

void progress_bar_show(const char *what, uint64_t done, uint64_t all)
{
    static uint64_t last_percent;
    uint64_t percent = all ? MIN(done, all) * 100 / all : 0;
    if (percent == last_percent)
        return;
    last_percent = percent;
    uint64_t now = clock_now();
    next_due = next_due ? next_due : now + PATIENCE;
    bool is_in_background = gettid() != getpid();
    if (now < next_due || is_in_background || !can_redraw_line())
        return;
    next_due = now + INTERVAL;
    int width = (int)strlen(BAR);
    fprintf(stderr, "\r\033[Kunspool: %s [%-*.*s] %d%%", what, width, (int)percent * width / 100,
            BAR, (int)percent);
    is_showing = true;
}

void progress_bar_clear(void)
{
    if (is_showing)
        fputs("\r\033[K", stderr);
    is_showing = false;
}
