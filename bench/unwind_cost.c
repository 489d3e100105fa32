/*
 * unwind_cost PID: copies the stack of a process's main thread at some moments, and unwinds the
 * copies again and again, with unspool and with libdw. Prints a line for each: the nanoseconds that
 * it takes for a frame, and the frames that it finds in a stack.
 */
#include <elfutils/libdwfl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "code/code_map.h"
#include "jit/sources.h"
#include "supervisor/repair.h"

enum {
    MOMENTS = 50,
    MICROSECONDS_APART = 7000,
    LARGEST_COPY = 1 << 20,
    RED_ZONE = 128,
    ROUNDS = 30,
};

static struct stack_window windows[MOMENTS];
static struct snapshot snapshots[MOMENTS], *current;

/* Leaves the thread stopped. */
static void take_snapshot(struct process process, struct snapshot *snapshot,
                          struct stack_window *window)
{
    struct stop stop;
    if (ptrace(PTRACE_INTERRUPT, process.tid, NULL, NULL) != 0 ||
        waitpid(process.tid, NULL, __WALL) < 0 || !repair_stop(&(struct repair){0}, process, &stop))
        g_error("cannot stop process %d", process.pid);
    *snapshot = (struct snapshot){0, process.pid, process.tid, stop.registers, window};
    uint8_t *bytes = g_malloc(LARGEST_COPY);
    uint64_t start = snapshot->registers.value[REGISTER_SP] - RED_ZONE;
    *window =
        (struct stack_window){start, process_read(&process, start, bytes, LARGEST_COPY), bytes};
    snapshot->time = clock_now();
}

static void take_snapshots(struct process process)
{
    ptrace(PTRACE_SEIZE, process.tid, NULL, NULL);
    for (int i = 0; i < MOMENTS; i++) {
        ptrace(PTRACE_CONT, process.tid, NULL, NULL);
        g_usleep(MICROSECONDS_APART);
        take_snapshot(process, &snapshots[i], &windows[i]);
    }
}

static pid_t next_thread(Dwfl *dwfl G_GNUC_UNUSED, void *context G_GNUC_UNUSED, void **thread)
{
    bool is_first = !*thread;
    *thread = current;
    return is_first ? current->tid : 0;
}

static bool read_word(Dwfl *dwfl G_GNUC_UNUSED, Dwarf_Addr address, Dwarf_Word *word,
                      void *context G_GNUC_UNUSED)
{
    return stack_read(current->stack, address, word);
}

static bool give_registers(Dwfl_Thread *thread, void *context G_GNUC_UNUSED)
{
    return dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, current->registers.value);
}

static Dwfl *prepare_libdw(pid_t pid)
{
    static const Dwfl_Callbacks files = {dwfl_linux_proc_find_elf, dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {next_thread, NULL, read_word, give_registers};
    Dwfl *dwfl = dwfl_begin(&files);
    dwfl_linux_proc_report(dwfl, pid);
    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_attach_state(dwfl, NULL, pid, &threads, NULL);
    return dwfl;
}

static int count_frame(Dwfl_Frame *frame, void *count)
{
    Dwarf_Addr pc;
    *(size_t *)count += dwfl_frame_pc(frame, &pc, NULL);
    return DWARF_CB_OK;
}

static size_t unwind_with_libdw(void *dwfl)
{
    size_t count = 0;
    dwfl_getthread_frames(dwfl, current->tid, count_frame, &count);
    return count;
}

/* All that a recording does to unwind a sample, the check of each frame's code included. */
static size_t unwind_with_unspool(void *map)
{
    static struct walk walk;
    code_map_walk(map, current, &walk);
    return walk.outcome == OUTCOME_OK ? walk.depth : 0;
}

struct contender {
    size_t (*unwind)(void *context);
    void *context;
    int repeats;
    double best, depth;
};

static void run_round(struct contender *contender)
{
    size_t frames = 0;
    uint64_t start = clock_now();
    for (int i = 0; i < contender->repeats * MOMENTS; i++) {
        current = &snapshots[i % MOMENTS];
        frames += contender->unwind(contender->context);
    }
    contender->best = fmin(contender->best, (double)(clock_now() - start) / (double)frames);
    contender->depth = (double)frames / (contender->repeats * MOMENTS);
}

int main(int argc, char **argv)
{
    struct process process;
    if (argc != 2 || !process_open(&process, (pid_t)strtol(argv[1], NULL, 10), NULL))
        g_error("usage: unwind_cost PID");
    struct code_map *map = code_map_new(process, mapped_files_new(), all_source_types());
    code_map_prepare(map);
    take_snapshots(process);

    struct contender contenders[] = {{unwind_with_unspool, map, 40, INFINITY},
                                     {unwind_with_libdw, prepare_libdw(process.pid), 1, INFINITY}};
    for (size_t i = 0; i < ROUNDS * G_N_ELEMENTS(contenders); i++)
        run_round(&contenders[i % G_N_ELEMENTS(contenders)]);
    for (size_t i = 0; i < G_N_ELEMENTS(contenders); i++)
        printf("%f %f\n", contenders[i].best, contenders[i].depth);
    return 0;
}
