#include "top/top.h"

#include <poll.h>
#include <unistd.h>

#include "top/feed.h"
#include "top/screen.h"
#include "views/columns.h"

enum {
    POLL_MILLISECONDS = 50,
    PLAIN_ROWS = 20
};

static volatile sig_atomic_t should_quit;

static void ask_to_quit(int signal_number G_GNUC_UNUSED)
{
    should_quit = true;
}

/* Returns whether there was news. */
static bool take_periods(struct feed *feed, struct function_table *table, bool prints)
{
    bool has_news = false;
    for (Profile *period; (period = feed_next(feed)); profile_free(period)) {
        if (prints && table->title)
            putchar('\n');
        function_table_add(table, period);
        if (prints)
            function_table_print(table, PAGE_WIDTH, FUNCTION_TABLE_HEADING_LINES + PLAIN_ROWS,
                                 stdout);
        has_news = true;
    }
    return has_news;
}

bool top(const struct record_options *options, enum function_table_order order, GError **error)
{
    struct feed feed;
    if (!feed_open(&feed, *options, error))
        return false;
    const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        signal(endings[i], ask_to_quit);

    struct function_table table;
    function_table_init(&table, order);
    bool has_screen = screen_open();
    for (bool has_changed = true; !should_quit && feed.recorder;) {
        if (has_screen && has_changed)
            screen_draw(&table);
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, has_screen, POLL_MILLISECONDS);
        has_changed = take_periods(&feed, &table, !has_screen);
        if (has_screen ? !screen_read_keys(&table, &has_changed) : fflush(stdout) != 0)
            break;
    }
    if (has_screen)
        screen_close();
    /* When the process ends, what it did stays on the terminal. */
    table.shows_all = true;
    if (has_screen && !feed.recorder && table.title)
        function_table_print(&table, PAGE_WIDTH, FUNCTION_TABLE_HEADING_LINES + PLAIN_ROWS, stdout);
    function_table_clear(&table);
    return feed_close(&feed, error);
}
