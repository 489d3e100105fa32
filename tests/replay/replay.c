/*
 * replay capture PID COUNT   saves that many captures of threads that run, as 0.capture and so on,
 *                            each beside the stack that it gave while it lived, as 0.stack
 * replay tasks PID           saves one of its tasks, likewise
 * replay FILE...             prints the stack of each capture, and a blank line
 */
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "capture.h"
#include "jit/sources.h"
#include "supervisor/repair.h"

static bool is_running(struct process thread)
{
    g_autofree char *stat = process_file(&thread, "stat", NULL);
    return stat && g_str_has_prefix(strrchr(stat, ')'), ") R");
}

static void save(struct process thread, struct registers registers, long number)
{
    g_autoptr(Stack) stack = NULL;
    g_autofree char *path = g_strdup_printf("%ld.capture", number);
    g_autofree char *stack_path = g_strdup_printf("%ld.stack", number);
    capture_save(capture_take(thread, registers, &stack), path);
    FILE *out = fopen(stack_path, "we");
    print_stack(stack, out);
    fclose(out);
}

static bool capture_thread(struct process thread, long number)
{
    struct stop stop;
    int status;
    if (ptrace(PTRACE_SEIZE, thread.tid, NULL, NULL) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, thread.tid, NULL, NULL);
    bool is_held = waitpid(thread.tid, &status, __WALL) > 0 && WIFSTOPPED(status) &&
                   repair_stop(&(struct repair){0}, thread, &stop);
    if (is_held)
        save(thread, stop.registers, number);
    ptrace(PTRACE_DETACH, thread.tid, NULL,
           is_held && !(status >> 16) ? (long)WSTOPSIG(status) : 0);
    return is_held;
}

static void await_progress(pid_t pid)
{
    clockid_t clock;
    uint64_t goal = clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) + 5 * MILLISECOND : 0;
    for (int tries = 0; goal && tries < 1000 && clock_read(clock) < goal; tries++)
        g_usleep(1000);
}

static int capture(pid_t pid, long count)
{
    for (long number = 0; number < count; await_progress(pid)) {
        g_autoptr(GArray) threads = process_threads(pid);
        if (threads->len == 0)
            return EXIT_FAILURE;
        for (guint i = 0; i < threads->len && number < count; i++) {
            struct process thread = {pid, g_array_index(threads, pid_t, i)};
            number += is_running(thread) && capture_thread(thread, number);
        }
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 4 && g_str_equal(argv[1], "capture"))
        return capture((pid_t)strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    if (argc == 3 && g_str_equal(argv[1], "tasks")) {
        pid_t pid = (pid_t)strtol(argv[2], NULL, 10);
        save((struct process){pid, pid}, (struct registers){0}, 0);
        return EXIT_SUCCESS;
    }
    struct unwinder *unwinder = unwinder_new(all_source_types());
    for (int i = 1; i < argc; i++) {
        g_autoptr(Stack) stack = capture_replay(capture_load(argv[i]), unwinder);
        print_stack(stack, stdout);
        putchar('\n');
    }
    unwinder_free(unwinder);
    return EXIT_SUCCESS;
}
