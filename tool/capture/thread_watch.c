#include "capture/thread_watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptors.h"

void thread_watch_init(struct thread_watch *watch, struct process thread)
{
    *watch = (struct thread_watch){thread, -1, -1};
}

void thread_watch_close(struct thread_watch *watch)
{
    if (watch->schedstat >= 0)
        close(watch->schedstat);
    if (watch->syscall >= 0)
        close(watch->syscall);
}

static ssize_t read_file(struct process thread, const char *name, int *kept, char *text,
                         size_t room)
{
    if (*kept >= 0)
        return pread(*kept, text, room, 0);
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", thread.pid, thread.tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t size = read(fd, text, room);
    if (descriptor_is_spare(fd))
        *kept = fd;
    else
        close(fd);
    return size;
}

/* Returns how many numbers start the file, or -1 if it cannot be read. */
static int read_numbers(struct process thread, const char *name, int *kept, uint64_t *numbers,
                        int most)
{
    char text[256], *at = text, *end;
    ssize_t size = read_file(thread, name, kept, text, sizeof text - 1);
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

bool thread_watch_schedule(struct thread_watch *watch, struct schedule *schedule)
{
    uint64_t numbers[3];
    if (read_numbers(watch->thread, "schedstat", &watch->schedstat, numbers, 3) != 3)
        return false;
    *schedule = (struct schedule){numbers[0], numbers[1], numbers[2]};
    return true;
}

enum thread_state thread_watch_state(struct thread_watch *watch, struct system_call *call)
{
    /* "running", or the call's number, its arguments if there is one, sp and pc. */
    uint64_t numbers[SYSTEM_CALL_ARGUMENTS + 3];
    int count =
        read_numbers(watch->thread, "syscall", &watch->syscall, numbers, G_N_ELEMENTS(numbers));
    if (count < 3)
        return count == 0 ? THREAD_RUNNABLE : THREAD_HIDDEN;
    *call =
        (struct system_call){(long)numbers[0], .sp = numbers[count - 2], .pc = numbers[count - 1]};
    memcpy(call->arguments, numbers + 1, (count - 3) * sizeof *numbers);
    return THREAD_BLOCKED;
}
