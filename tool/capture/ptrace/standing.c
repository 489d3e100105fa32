#include "capture/ptrace/standing.h"

#include "base/clock.h"
#include "capture/ptrace/dues.h"
#include "capture/wait_cause.h"

#define NAME_INTERVAL (100 * MILLISECOND)

void standing_update_name(struct pauser *pauser, struct thread *thread, uint64_t now)
{
    if (now < thread->name_due)
        return;
    thread->name_due = now + MIN(now - thread->followed_at, NAME_INTERVAL);
    g_autofree char *name = process_thread_name(&thread->watch.thread);
    if (name)
        pauser->plan.sink->thread_named(pauser->plan.sink, thread->watch.thread, name);
}

struct walk_result standing_unwind(struct pauser *pauser, const struct thread *thread,
                                   struct registers registers)
{
    struct process id = thread->watch.thread;
    /* The kernel's workers, such as io_uring's, are threads of the process with no user side. */
    if (registers.value[REGISTER_PC] == 0 && registers.value[REGISTER_SP] == 0)
        registers.known = 0;
    struct snapshot snapshot = {clock_now(), id.pid, id.tid, registers,
                                live_stack_open(&pauser->live, id)};
    return pauser->plan.sink->unwind(pauser->plan.sink, &snapshot, NULL);
}

void standing_note_wait(struct thread *thread, const struct system_call *call)
{
    if (!system_call_is_restart(call->number) || call->sp != thread->wait_sp)
        thread->wait = wait_cause(thread->watch.thread, call);
    thread->wait_sp = call->sp;
}

static bool has_only_resumed(const struct thread *thread, const struct registers *now)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((now->known & REGISTER_BIT(number)) &&
            now->value[number] != thread->registers.value[number])
            return false;
    return thread->registers.known && thread->seen.turns == thread->policy.turns_at_stop + 1;
}

bool standing_sample_blocked(struct pauser *pauser, struct thread *thread,
                             const struct system_call *call, uint64_t now)
{
    if (call->pc == 0 && process_thread_has_exited(&thread->watch.thread)) {
        thread->is_still = true;
        return true;
    }
    standing_note_wait(thread, call);
    struct registers registers = registers_from_call(call);
    g_auto(WalkResult) result = standing_unwind(
        pauser, thread, has_only_resumed(thread, &registers) ? thread->registers : registers);

    struct schedule after;
    bool has_moved =
        !thread_watch_schedule(&thread->watch, &after) || schedule_has_run(&thread->seen, &after);
    if ((has_moved || result.lacked_register) && pauser->mode == PAUSER_WALL &&
        system_call_resumes(call))
        return false;
    if (has_moved)
        return true;
    thread->is_still = thread->is_waiting = true;
    thread->still_since = MAX(thread->still_since, thread->moved_at);
    thread->stack = stack_ref(result.stack);
    recent_stacks_clear(&thread->running);
    standing_update_name(pauser, thread, now);
    dues_count_still(pauser, thread, now);
    return true;
}

bool standing_look_at_awaited(struct pauser *pauser, struct thread *thread,
                              const struct schedule *before)
{
    struct system_call call;
    if (thread_watch_state(&thread->watch, &call) != THREAD_BLOCKED ||
        !process_thread_sleeps_deeply(&thread->watch.thread))
        return false;
    enum wait_kind kind = wait_cause(thread->watch.thread, &call);
    g_auto(WalkResult) result = standing_unwind(pauser, thread, registers_from_call(&call));
    struct schedule after;
    if (!thread_watch_schedule(&thread->watch, &after) || schedule_has_run(before, &after))
        return true;
    uint64_t now = clock_now();
    uint64_t periods = MIN(dues_owed(pauser, thread, now), 1);
    dues_count_wait(pauser, thread, result.stack, now, dues_pay(pauser, thread, periods), kind);
    return true;
}
