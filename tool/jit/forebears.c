/*
 * A forebear that lives is the process's parent, or that one's. One that has gone, as a daemon's
 * has, is known if the engine saw the fork, or by a file that it left open or mapped in the child.
 */
#include "jit/forebears.h"

#include <elf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/mappings.h"

#define LONGEST_DELAY SECOND /* from a process's start until an engine tells of it */

enum {
    MAX_GENERATIONS = 8,
    MAX_FILES = 16,
};

struct search {
    const struct process *child;
    struct identity identity; /* the child's */
    const GArray *mappings;
    GArray *files;
    GHashTable *seen; /* the pids in the files' names */
};

static uint64_t number_in(const struct process *process, const char *file, const char *label,
                          uint64_t absent)
{
    g_autofree char *text = process_file(process, file, NULL);
    const char *at = text ? strstr(text, label) : NULL;
    return at ? strtoull(at + strlen(label), NULL, 10) : absent;
}

/* The kernel draws these bytes at random for each exec. */
bool are_kin(const struct process *one, const struct process *other)
{
    uint64_t address = process_auxiliary(one, AT_RANDOM);
    uint8_t ours[16], theirs[16];
    return PROCESS_READ(one, address, &ours) && PROCESS_READ(other, address, &theirs) &&
           memcmp(ours, theirs, sizeof ours) == 0;
}

static GPtrArray *list_descriptors(const struct process *process)
{
    GPtrArray *links = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", process->tid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *number; folder && (number = g_dir_read_name(folder));)
        g_ptr_array_add(links, g_build_filename(path, number, NULL));
    return links;
}

/* A fork clears the count of bytes written. It is the whole process's only in the first's folder.
 */
bool may_have_written(const struct process *process, int fd, size_t size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/io", process->pid);
    g_autofree char *counts = NULL;
    const char *written =
        g_file_get_contents(path, &counts, NULL, NULL) ? strstr(counts, "wchar:") : NULL;
    if (written && strtoull(written + strlen("wchar:"), NULL, 10) < size)
        return false;
    struct stat file, held;
    g_autoptr(GPtrArray) links = list_descriptors(process);
    bool is_held = fstat(fd, &file) != 0 || links->len == 0;
    for (guint i = 0; i < links->len && !is_held; i++)
        is_held = stat(links->pdata[i], &held) == 0 && held.st_dev == file.st_dev &&
                  held.st_ino == file.st_ino;
    return is_held;
}

/* The pid in a path such as /tmp/perf-12.map, or 0. */
static pid_t pid_in(const char *path, const char *prefix, const char *suffix)
{
    const char *name = path ? strrchr(path, '/') : NULL;
    if (!name || !g_str_has_prefix(name + 1, prefix))
        return 0;
    char *rest;
    long pid = strtol(name + 1 + strlen(prefix), &rest, 10);
    return g_str_has_prefix(rest, suffix) && pid > 0 && pid <= INT_MAX ? (pid_t)pid : 0;
}

static void add_file(struct search *search, const struct identity *writer, const char *path,
                     struct forebear_file file)
{
    g_autofree char *name = g_path_get_basename(path);
    struct stat status;
    file.fd = process_open_held(search->child, &search->identity, name);
    if (file.fd < 0 && file.writer.pid)
        file.fd = process_open_held(&file.writer, writer, name);
    if (file.fd < 0)
        file.fd = process_open_own(search->child, writer, path);
    if (file.fd < 0)
        return;
    if (search->files->len < MAX_FILES && fstat(file.fd, &status) == 0 &&
        !identity_postdates(writer, &status))
        g_array_append_val(search->files, file);
    else
        close(file.fd);
}

static void add_files(struct search *search, const struct identity *writer,
                      struct forebear_file file)
{
    if (g_hash_table_size(search->seen) > MAX_FILES ||
        !g_hash_table_add(search->seen, GINT_TO_POINTER(writer->inner_pid)))
        return;
    for (guint i = 0; i < search->mappings->len && !file.is_jitdump; i++) {
        const char *path = g_array_index(search->mappings, struct mapping, i).path;
        if (pid_in(path, "jit-", ".dump") != writer->inner_pid)
            continue;
        g_autofree char *bare = g_strndup(path, g_strrstr(path, ".dump") + strlen(".dump") - path);
        file.is_jitdump = true;
        add_file(search, writer, bare, file);
    }
    g_autofree char *map = g_strdup_printf("/tmp/perf-%d.map", writer->inner_pid);
    file.is_jitdump = false;
    add_file(search, writer, map, file);
}

bool is_only_forked(const struct process *process)
{
    struct process_stat stat;
    return process_stat((struct process){process->pid, process->pid}, &stat) && stat.is_only_forked;
}

/* The kernel dates a process to the tick. */
static uint64_t latest_start(const struct identity *identity)
{
    return identity->started_at + SECOND / sysconf(_SC_CLK_TCK);
}

/* Of one that has gone, only its id is known, and that it began before the child. */
static void add_departed(struct search *search, pid_t inner_pid, uint64_t since, bool is_parent)
{
    struct identity writer = search->identity;
    writer.inner_pid = inner_pid;
    writer.started_at = since;
    add_files(search, &writer,
              (struct forebear_file){.earliest_fork = is_parent ? search->identity.started_at : 0,
                                     .latest_fork = latest_start(&search->identity)});
}

static bool has_gone(pid_t pid)
{
    return !number_in(&(struct process){pid, pid}, "status", "\nVmSize:", 0);
}

static void follow_parents(struct search *search, const struct forebear *known)
{
    struct process heir = *search->child;
    struct identity left = search->identity, writer;
    for (int i = 0; i < MAX_GENERATIONS; i++) {
        bool is_known = i < MAX_FOREBEARS && known[i].pid;
        if (!is_known && !is_only_forked(&heir))
            break;
        pid_t pid = is_known ? known[i].pid : (pid_t)number_in(&heir, "status", "\nPPid:", 0);
        heir = (struct process){pid, pid};
        if (are_kin(search->child, &heir) && process_identify(&heir, &writer)) {
            add_files(search, &writer,
                      (struct forebear_file){.writer = heir, left.started_at, latest_start(&left)});
            left = writer;
        } else if (is_known && has_gone(pid) && search->identity.inner_pid == search->child->pid) {
            uint64_t since = MAX(known[i].known_since, LONGEST_DELAY) - LONGEST_DELAY;
            add_departed(search, pid, since, i == 0);
        } else {
            break;
        }
    }
}

static void follow_files(struct search *search)
{
    for (guint i = 0; i < search->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(search->mappings, struct mapping, i);
        pid_t pid = mapping->executable ? pid_in(mapping->path, "jit-", ".dump") : 0;
        if (pid)
            add_departed(search, pid, 0, false);
    }
    g_autoptr(GPtrArray) links = list_descriptors(search->child);
    for (guint i = 0; i < links->len; i++) {
        g_autofree char *path = g_file_read_link(links->pdata[i], NULL);
        pid_t pid = pid_in(path, "perf-", ".map");
        if (pid)
            add_departed(search, pid, 0, false);
    }
}

GArray *forebear_files(const struct process_context *context, const GArray *mappings)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct search search = {&context->process, .mappings = mappings,
                            g_array_new(FALSE, FALSE, sizeof(struct forebear_file)), seen};
    if (!process_identify(search.child, &search.identity))
        return search.files;
    g_hash_table_add(seen, GINT_TO_POINTER(search.identity.inner_pid));
    follow_parents(&search, context->forebears);
    follow_files(&search);
    return search.files;
}
