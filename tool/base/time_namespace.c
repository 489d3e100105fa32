/*
 * /proc/PID/timens_offsets tells of the namespace that the process's children will get. That is
 * its own too, unless it has made a new one; its own is then the one that an ancestor hands on.
 */
#include "base/time_namespace.h"

#include <glib.h>

#include "base/clock.h"
#include "base/same_file.h"

#define INITIAL_NAMESPACE 0xeffffffa /* its inode's number */

enum {
    MAX_ANCESTORS = 64
};

int64_t our_clock_lead;

/* The two numbers that follow a label in one of a process's files. */
static bool read_numbers(const char *process, const char *name, const char *label,
                         int64_t numbers[2])
{
    g_autofree char *path = g_build_filename(process, name, NULL), *text = NULL;
    char *at = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    if (!at)
        return false;
    numbers[0] = g_ascii_strtoll(at + strlen(label), &at, 10);
    numbers[1] = g_ascii_strtoll(at, NULL, 10);
    return true;
}

static bool find_lead(const char *process, int64_t *lead)
{
    *lead = 0;
    g_autofree char *link = g_build_filename(process, "ns/time", NULL);
    struct stat own;
    if (stat(link, &own) != 0) /* a kernel may have no such namespaces */
        return !g_file_test("/proc/self/ns/time", G_FILE_TEST_EXISTS);
    if (own.st_ino == INITIAL_NAMESPACE)
        return true;

    g_autoptr(GString) ancestor = g_string_new(process);
    int64_t numbers[2];
    for (int i = 0; i < MAX_ANCESTORS; i++) {
        g_autofree char *handed_on = g_build_filename(ancestor->str, "ns/time_for_children", NULL);
        if (read_numbers(ancestor->str, "timens_offsets", "monotonic", numbers) &&
            path_is_file(handed_on, &own)) {
            *lead = (int64_t)(numbers[0] * SECOND + numbers[1]);
            return true;
        }
        if (!read_numbers(ancestor->str, "status", "\nPPid:", numbers))
            break;
        g_string_printf(ancestor, "/proc/%d", (pid_t)numbers[0]);
    }
    return false;
}

bool time_namespace_lead(pid_t tid, int64_t *lead)
{
    g_autofree char *process = g_strdup_printf("/proc/%d", tid);
    return find_lead(process, lead);
}

__attribute__((constructor)) static void find_our_lead(void)
{
    find_lead("/proc/self", &our_clock_lead);
}
