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
static bool take_periods(struct feed *feed, struct board *board, bool prints)
{
    bool has_news = false;
    for (Profile *period; (period = feed_next(feed)); profile_free(period)) {
        if (prints && board->title)
            putchar('\n');
        board_add(board, period);
        if (prints)
            board_print(board, PAGE_WIDTH, BOARD_HEADING_LINES + PLAIN_ROWS, stdout);
        has_news = true;
    }
    return has_news;
}

bool top(const struct record_options *options, enum board_order order, GError **error)
{
    struct feed feed;
    if (!feed_open(&feed, *options, error))
        return false;
    const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        signal(endings[i], ask_to_quit);

    struct board board;
    board_init(&board, order);
    bool has_screen = screen_open();
    for (bool has_changed = true; !should_quit && feed.recorder;) {
        if (has_screen && has_changed)
            screen_draw(&board);
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, has_screen, POLL_MILLISECONDS);
        has_changed = take_periods(&feed, &board, !has_screen);
        if (has_screen ? !screen_read_keys(&board, &has_changed) : fflush(stdout) != 0)
            break;
    }
    if (has_screen)
        screen_close();
    /* When the process ends, what it did stays on the terminal. */
    board.shows_all = true;
    if (has_screen && !feed.recorder && board.title)
        board_print(&board, PAGE_WIDTH, BOARD_HEADING_LINES + PLAIN_ROWS, stdout);
    board_clear(&board);
    return feed_close(&feed, error);
}
