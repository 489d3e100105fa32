#include "capture/thread_watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int open_file(struct process thread, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", thread.pid, thread.tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool thread_watch_open(struct thread_watch *watch, struct process thread)
{
    *watch = (struct thread_watch){thread, open_file(thread, "schedstat"), -1};
    return watch->schedstat >= 0;
}

void thread_watch_close(struct thread_watch *watch)
{
    close(watch->schedstat);
    if (watch->syscall >= 0)
        close(watch->syscall);
}

/* Returns how many numbers start the file, or -1 if it cannot be read. */
static int read_numbers(int fd, uint64_t *numbers, int most)
{
    char text[256], *at = text, *end;
    ssize_t size = pread(fd, text, sizeof text - 1, 0);
    if (size <= 0)
        return -1;
    text[size] = '\0';
    int count = 0;
    while (count < most && (numbers[count] = strtoull(at, &end, 0), end > at)) {
        at = end;
        count++;
    }
    return count;
}

bool thread_watch_schedule(const struct thread_watch *watch, struct schedule *schedule)
{
    uint64_t numbers[3];
    if (read_numbers(watch->schedstat, numbers, 3) != 3)
        return false;
    *schedule = (struct schedule){numbers[0], numbers[1], numbers[2]};
    return true;
}

enum activity thread_watch_activity(struct thread_watch *watch, struct system_call *call)
{
    /* The file is briefly root's while its process is in exec. */
    if (watch->syscall < 0)
        watch->syscall = open_file(watch->thread, "syscall");
    /* "running", or the call's number, its arguments if there is one, sp and pc. */
    uint64_t numbers[SYSTEM_CALL_ARGUMENTS + 3];
    int count = read_numbers(watch->syscall, numbers, G_N_ELEMENTS(numbers));
    if (count < 3)
        return count == 0 ? ACTIVITY_RUNNABLE : ACTIVITY_HIDDEN;
    *call =
        (struct system_call){(long)numbers[0], .sp = numbers[count - 2], .pc = numbers[count - 1]};
    memcpy(call->arguments, numbers + 1, (count - 3) * sizeof *numbers);
    return ACTIVITY_BLOCKED;
}
