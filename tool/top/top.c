/*
 * This is a recording in periods whose files stay in memory. Each is loaded and shown by a thread
 * of its own, so that a slow terminal does not hold up sampling.
 */
#include "top/top.h"

#include <poll.h>
#include <unistd.h>

#include "base/text.h"
#include "base/thread.h"
#include "profile/carry.h"
#include "top/held_output.h"
#include "top/screen.h"
#include "views/columns.h"

enum {
    POLL_MILLISECONDS = 50,
    PLAIN_HEIGHT = 40,
    MAX_UNSHOWN = 8,
};

struct top {
    struct viewer viewer;
    struct function_table table;
    struct held_output held;
    Profile *last_period; /* for its live blocks; or NULL */
    GAsyncQueue *periods; /* descriptors, plus one */
    GThread *thread;
    GMutex screen_lock;
    bool has_screen, has_changed;
    _Atomic bool has_ended;
};

static void print_table(const struct top *self)
{
    function_table_print(&self->table, PAGE_WIDTH, PLAIN_HEIGHT, stdout);
}

static void show_periods(struct top *self)
{
    for (void *fd; (fd = g_async_queue_try_pop(self->periods));) {
        g_autoptr(Profile) period = profile_load_descriptor(GPOINTER_TO_INT(fd) - 1, NULL);
        if (!period || self->viewer.has_quit)
            continue;
        if (!self->has_screen && self->table.title)
            putchar('\n');
        profile_carry_blocks(period, self->last_period, self->viewer.target);
        function_table_add(&self->table, period);
        g_clear_pointer(&self->last_period, profile_free);
        if (period->has_blocks)
            self->last_period = g_steal_pointer(&period);
        if (!self->has_screen)
            print_table(self);
        self->has_changed = true;
    }
}

static void *run_thread(void *context)
{
    struct top *self = context;
    for (bool is_last = false; !is_last;) {
        is_last = self->has_ended;
        show_periods(self);
        held_output_trim(&self->held);
        g_mutex_lock(&self->screen_lock);
        if (self->has_screen ? !screen_read_keys(&self->table, &self->has_changed)
                             : fflush(stdout) != 0)
            self->viewer.has_quit = true;
        if (self->has_screen && self->has_changed)
            screen_draw(&self->table);
        self->has_changed = false;
        g_mutex_unlock(&self->screen_lock);
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, self->has_screen,
             is_last ? 0 : POLL_MILLISECONDS);
    }
    return NULL;
}

static void take_period(void *context, int fd)
{
    struct top *self = context;
    if (fd >= 0 && g_async_queue_length(self->periods) < MAX_UNSHOWN)
        g_async_queue_push(self->periods, GINT_TO_POINTER(fd + 1));
    else
        close(fd);
}

static void begin(struct viewer *viewer)
{
    struct top *self = (struct top *)viewer;
    held_output_restore(&self->held);
    self->has_changed = self->has_screen = screen_open();
    self->thread = thread_start("top", run_thread, self);
}

static void suspend(struct viewer *viewer, bool is_suspended)
{
    struct top *self = (struct top *)viewer;
    if (!self->has_screen)
        return;
    if (is_suspended) {
        g_mutex_lock(&self->screen_lock);
        screen_close();
    } else {
        screen_draw(&self->table);
        g_mutex_unlock(&self->screen_lock);
    }
}

static void end(struct viewer *viewer)
{
    struct top *self = (struct top *)viewer;
    self->has_ended = true;
    g_clear_pointer(&self->thread, g_thread_join);
    if (!self->has_screen)
        return;
    screen_close();
    /* When the process ends, what it did stays on the terminal. */
    self->table.shows_all = true;
    if (!self->viewer.has_quit && self->table.title)
        print_table(self);
}

bool top(struct record_options options, enum function_table_order order, enum measure measure)
{
    struct top self = {{begin, suspend, end}};
    g_autoptr(GError) error = NULL;
    if (options.command && !held_output_begin(&self.held, &error)) {
        say("%s", error->message);
        return false;
    }
    self.periods = g_async_queue_new();
    function_table_init(&self.table, order, measure, options.alloc_interval > 0);
    options.files.consumer = (struct file_consumer){take_period, &self};
    options.viewer = &self.viewer;
    bool has_succeeded = record(&options) == 0;
    held_output_end(&self.held);
    function_table_clear(&self.table);
    g_clear_pointer(&self.last_period, profile_free);
    g_async_queue_unref(self.periods);
    return has_succeeded;
}
