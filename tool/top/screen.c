#include "top/screen.h"

#include <curses.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

#define KEYS(more) "s self  t total  n name  a last period or all  " more "q quit"

bool screen_open(void)
{
    const char *terminal = g_getenv("TERM") ?: "dumb";
    if (!isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO) || g_str_equal(terminal, "dumb"))
        return false;
    if (!newterm(terminal, stdout, stdin)) {
        say("there is no description of the terminal `%s`, so one table follows another; install "
            "one, or name its folder in TERMINFO",
            terminal);
        return false;
    }
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    curs_set(0);
    return true;
}

void screen_close(void)
{
    endwin();
}

void screen_draw(const struct function_table *table)
{
    char *text;
    size_t size;
    FILE *page = open_memstream(&text, &size);
    int heading = function_table_print(table, COLS - 1, LINES - 1, page);
    fclose(page);

    erase();
    char *rest = text;
    for (int row = 0; row < LINES - 1 && rest; row++)
        mvaddstr(row, 0, strsep(&rest, "\n"));
    free(text);
    mvchgat(heading, 0, -1, A_REVERSE, 0, NULL);
    mvaddnstr(LINES - 1, 0, table->has_allocations ? KEYS("m measure  ") : KEYS(""), COLS - 1);
    refresh();
}

bool screen_read_keys(struct function_table *table, bool *has_changed)
{
    for (int key; (key = getch()) != ERR;) {
        *has_changed = true;
        for (enum function_table_order order = 0; order < ORDER_COUNT; order++)
            if (key == function_table_order_names[order][0])
                table->order = order;
        table->shows_all ^= key == 'a';
        if (key == 'm' && table->has_allocations)
            table->measure = (table->measure + 1) % MEASURE_COUNT;
        if (key == 'q')
            return false;
    }
    return true;
}
