#include "process/process.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

char *process_file(const struct process *process, const char *name, size_t *size)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/task/%d/%s", process->pid, process->tid, name);
    g_autofree char *contents = NULL;
    g_file_get_contents(path, &contents, size, NULL);
    return g_steal_pointer(&contents);
}

uint64_t process_auxiliary(const struct process *process, uint64_t type)
{
    size_t size = 0;
    g_autofree Elf64_auxv_t *entries = (Elf64_auxv_t *)process_file(process, "auxv", &size);
    for (size_t i = 0; entries && i < size / sizeof *entries; i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

char *process_thread_name(const struct process *process)
{
    size_t size;
    char *name = process_file(process, "comm", &size);
    if (name && size > 0)
        name[size - 1] = '\0';
    return name;
}

/* The NSpid line has a thread's id in each namespace, the innermost last. */
pid_t process_inner_tid(const struct process *process)
{
    g_autofree char *status = process_file(process, "status", NULL);
    const char *line = status ? strstr(status, "\nNSpid:") : NULL;
    const char *last = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

/* As `ps` shows it. One that is gone is dead. */
static char state_of(const struct process *process)
{
    g_autofree char *stat = process_file(process, "stat", NULL);
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    return (char)(after_name && after_name[1] ? after_name[2] : 'X');
}

bool process_thread_has_exited(const struct process *process)
{
    char state = state_of(process);
    return state == 'Z' || state == 'X';
}

bool process_thread_sleeps_deeply(const struct process *process)
{
    return state_of(process) == 'D';
}

bool process_stat(struct process thread, struct process_stat *stat)
{
    g_autofree char *text = process_file(&thread, "stat", NULL);
    const char *after_name = text ? strrchr(text, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(after_name ? after_name : "", " ", 0);
    enum { /* counted from the name */
        STATE = 1,
        PARENT = 2,
        FLAGS = 7,
        SYSTEM = 13,
        CHILDREN_USER = 14,
        CHILDREN_SYSTEM = 15,
        START = 20,
        EXIT_SIGNAL = 36,
        CPU = 37,
    };
    const unsigned long io_worker = 0x10, forked_without_exec = 0x40;
    if (g_strv_length(fields) <= CPU)
        return false;
    uint64_t tick = SECOND / sysconf(_SC_CLK_TCK);
    *stat = (struct process_stat){
        tick * strtoull(fields[START], NULL, 10),
        tick * (strtoull(fields[CHILDREN_USER], NULL, 10) +
                strtoull(fields[CHILDREN_SYSTEM], NULL, 10)),
        tick * strtoull(fields[SYSTEM], NULL, 10),
        (int)strtol(fields[EXIT_SIGNAL], NULL, 10),
        (int)strtol(fields[CPU], NULL, 10),
        fields[STATE][0] == 'Z',
        strtoul(fields[FLAGS], NULL, 10) & forked_without_exec,
        strtoul(fields[FLAGS], NULL, 10) & io_worker,
        (pid_t)strtol(fields[PARENT], NULL, 10),
    };
    return true;
}

/* Their folder has a link for each. */
size_t process_thread_count(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    struct stat folder;
    return stat(path, &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

GArray *process_threads(pid_t pid)
{
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t tid = (pid_t)strtol(name, NULL, 10);
        g_array_append_val(threads, tid);
    }
    return threads;
}

GArray *process_children(const struct process *process)
{
    GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *list = process_file(process, "children", NULL);
    pid_t child;
    for (char *at = list; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
        g_array_append_val(children, child);
    return children;
}

int process_open_last_id(void)
{
    return open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
}

long process_last_id(int fd)
{
    char text[128] = "";
    const char *last = pread(fd, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return last ? strtol(last, NULL, 10) : 0;
}

long kernel_setting(const char *path, long absent)
{
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? strtol(text, NULL, 10) : absent;
}
