/*
 * Unwinds one copy of a 100-frame stack again and again, with unspool and with libdw, and prints
 * the nanoseconds that each takes for a frame. With an argument, it only spins on that stack for
 * that many seconds, for a profiler to record.
 */
#include <elfutils/libdwfl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/clock.h"
#include "code/code_map.h"

enum {
    ROUNDS = 30
};

static struct stack_window window;
static struct snapshot snapshot = {.stack = &window};
static double seconds;

__attribute__((noinline)) static long innermost(long value)
{
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        for (int turn = 0; turn < 1000000; turn++)
            __asm__ volatile("");

    ucontext_t context;
    getcontext(&context);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        memcpy(&snapshot.registers.value[number],
               (char *)&context + arch_signal_frame_offset(number), WORD_SIZE);
    snapshot.registers.known = ALL_REGISTERS;
    window.start = snapshot.registers.value[REGISTER_SP];
    window.size = (uintptr_t)environ - window.start;
    window.bytes = g_memdup2((void *)window.start, window.size);
    return value;
}

/* Every frame is another function. Each keeps one to three values across its call. */
static volatile long unknown = 1;
#define CALLER(name, callee, kept)                                                \
    __attribute__((noinline)) static long name(long value)                        \
    {                                                                             \
        long second = (kept) > 1 ? unknown : 0, third = (kept) > 2 ? unknown : 0; \
        return ((callee(value + 1) ^ value) + second) * (third + 1);              \
    }
#define TWO(name, callee) CALLER(name##_a, callee, 2) CALLER(name, name##_a, 1)
#define SIX(name, callee) \
    TWO(name##_b, callee) \
    TWO(name##_c, name##_b) CALLER(name##_d, name##_c, 3) CALLER(name, name##_d, 2)
#define TWENTY_FOUR(name, callee) \
    SIX(name##_e, callee) SIX(name##_f, name##_e) SIX(name##_g, name##_f) SIX(name, name##_g)
TWENTY_FOUR(first, innermost)
TWENTY_FOUR(second_run, first)
TWENTY_FOUR(third_run, second_run)
TWENTY_FOUR(outermost, third_run)

static pid_t next_thread(Dwfl *dwfl G_GNUC_UNUSED, void *context G_GNUC_UNUSED, void **thread)
{
    bool is_first = !*thread;
    *thread = &snapshot;
    return is_first ? snapshot.tid : 0;
}

static bool read_word(Dwfl *dwfl G_GNUC_UNUSED, Dwarf_Addr address, Dwarf_Word *word,
                      void *context G_GNUC_UNUSED)
{
    return stack_read(&window, address, word);
}

static bool give_registers(Dwfl_Thread *thread, void *context G_GNUC_UNUSED)
{
    return dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, snapshot.registers.value);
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
    dwfl_getthread_frames(dwfl, snapshot.tid, count_frame, &count);
    return count;
}

/* All that a recording does to unwind a sample, the check of each frame's code included. */
static size_t unwind_with_unspool(void *map)
{
    static struct walk walk;
    code_map_walk(map, &snapshot, &walk);
    return walk.outcome == OUTCOME_OK ? walk.depth : 0;
}

static double time_per_frame(size_t (*unwind)(void *), void *context, int repeats)
{
    size_t frames = 0;
    uint64_t start = clock_now();
    for (int i = 0; i < repeats; i++)
        frames += unwind(context);
    return (double)(clock_now() - start) / (double)frames;
}

int main(int argc, char **argv)
{
    seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    unknown = outermost(unknown);
    if (argc > 1)
        return 0;
    snapshot.pid = snapshot.tid = getpid();
    snapshot.time = clock_now();

    static const struct source_type *const no_sources[] = {NULL};
    struct code_map *map =
        code_map_new((struct process){getpid(), getpid()}, files_new(), no_sources);
    code_map_prepare(map);
    static const Dwfl_Callbacks files = {dwfl_linux_proc_find_elf, dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {next_thread, NULL, read_word, give_registers};
    Dwfl *dwfl = dwfl_begin(&files);
    dwfl_linux_proc_report(dwfl, getpid());
    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_attach_state(dwfl, NULL, getpid(), &threads, NULL);

    size_t depth = unwind_with_unspool(map);
    if (depth < 100 || depth != unwind_with_libdw(dwfl)) {
        fprintf(stderr, "unspool finds %zu frames, and libdw %zu\n", depth,
                unwind_with_libdw(dwfl));
        return 1;
    }
    double ours = INFINITY, theirs = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        ours = fmin(ours, time_per_frame(unwind_with_unspool, map, 2000));
        theirs = fmin(theirs, time_per_frame(unwind_with_libdw, dwfl, 50));
    }
    printf("%f %f\n", ours, theirs);
    return 0;
}
