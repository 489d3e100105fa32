#include "sys/thread.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "sys/clock.h"
#include "sys/linux.h"
#include "sys/sys.h"

/* From <linux/futex.h>, which a musl toolchain need not have. */
enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129,
};

static void read_text(const char *path, char *text, size_t size)
{
    ssize_t length = 0;
    int fd = usp_sys_open(path, O_RDONLY, 0);
    if (fd >= 0) {
        length = usp_sys_read(fd, text, size - 1);
        usp_sys_close(fd);
    }
    text[length > 0 ? length : 0] = '\0';
}

void usp_sys_thread_name(char *name, size_t size)
{
    memset(name, 0, size);
    USP_SYSCALL(prctl, PR_GET_NAME, name);
}

void usp_sys_process_name(char *name, size_t size)
{
    read_text("/proc/self/comm", name, size);
    name[strcspn(name, "\n")] = '\0';
}

bool usp_sys_at_thread_exit(pthread_key_t key, void (*destructor)(void *))
{
    return pthread_setspecific(key, (void *)destructor) == 0; /* any value but NULL */
}

void usp_worker_take_name(const char *name)
{
    USP_SYSCALL(prctl, PR_SET_NAME, name);
}

void usp_worker_wake(struct usp_worker *worker)
{
    USP_SYSCALL(futex, &worker->stopping, FUTEX_WAKE_PRIVATE, 1);
}

bool usp_worker_sleep(struct usp_worker *worker, uint64_t nanoseconds)
{
    struct timespec timeout = {nanoseconds / USP_SECOND, nanoseconds % USP_SECOND};
    USP_SYSCALL(futex, &worker->stopping, FUTEX_WAIT_PRIVATE, false, &timeout);
    return !atomic_load(&worker->stopping);
}

/* A main thread that has exited stays a zombie, and still counts as a thread. */
bool usp_worker_is_alone(void)
{
    enum {
        STATE_FIELD = 3,
        THREAD_COUNT_FIELD = 20
    };
    char status[512];
    read_text("/proc/self/stat", status, sizeof status);
    const char *field = strrchr(status, ')');
    if (!field || strncmp(field, ") Z", 3) != 0)
        return false;
    for (int i = STATE_FIELD; field && i <= THREAD_COUNT_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field && strtol(field, NULL, 10) == 2;
}
