/*
 * Before it lets a tracer look, this kernel forgets that the thread was in a system call, and has
 * wound it back if the call is to be restarted. So a cut call is known by the instruction before
 * the pc. But a handler that has just returned to a call that its signal cut looks the same, and
 * that call must stay cut. It was no handler if the thread was blocked there once we had attached,
 * or if no signal's frame has these registers, on its stack or its alternate one.
 *
 * The thread is then led into the call again, or into a stub that makes the remainder. It stays
 * attached meanwhile, so that we see each signal first and can leave the call cut for it:
 *
 *   held -+-> asking for its alternate stack -+
 *         +<----------------------------------+
 *         +-> restarting: the call is skipped, with a result that leaves the rest to the kernel
 *         +-> finishing, where the stub could not return by itself -> held again, or whole
 */
#include "supervisor/repair.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch/aarch64/cut_call.h"
#include "arch/aarch64/decoder.h"
#include "arch/aarch64/finisher.h"

enum step {
    STEP_NONE,
    STEP_HELD,
    STEP_ASKING,
    STEP_RESTARTING,
    STEP_FINISHING,
};

static long result_of(const struct registers *registers)
{
    return (long)registers->value[REGISTER_RESULT];
}

static int number_of(const struct registers *registers)
{
    return (int)registers->value[A64_X8];
}

static void proceed(struct repair *self, struct process thread, const struct registers *registers,
                    enum step step)
{
    self->step = thread_put_registers(thread, registers) ? step : STEP_NONE;
    self->has_entered = self->may_block = false;
}

/* At the instruction that made the call. */
static struct registers wound_back(const struct repair *self)
{
    struct registers registers = self->cut;
    registers.value[REGISTER_ARGUMENT_1] = self->first_argument;
    registers.value[REGISTER_PC] -= SYSTEM_CALL_SIZE;
    return registers;
}

/* False if that takes another step, or if a handler may have cut the call. */
static bool make_certain(struct repair *self, struct process thread)
{
    if (take_signal_frame(thread, &self->cut, self->cut.value[REGISTER_SP]))
        return false;
    if (has_own_filter(thread))
        return self->is_certain = !thread_status(thread, "SigCgt");
    struct registers asking = wound_back(self);
    asking.value[A64_X8] = SYS_sigaltstack;
    asking.value[REGISTER_ARGUMENT_1] = 0;
    asking.value[REGISTER_ARGUMENT_2] = finisher_room(&self->cut);
    proceed(self, thread, &asking, STEP_ASKING);
    return false;
}

static void restart(struct repair *self, struct process thread)
{
    bool is_cut = result_of(&self->cut) == -EINTR;
    struct registers again = wound_back(self);
    if ((is_cut || self->first_argument == PTRACE_TRACEME) &&
        (self->is_certain || make_certain(self, thread)))
        proceed(self, thread, &again, is_cut ? STEP_RESTARTING : STEP_NONE);
}

static void finish(struct repair *self, struct process thread)
{
    struct registers own = self->cut;
    uint64_t first = self->first_argument;
    finisher_leave(thread, &own, &first);
    struct system_call call = {number_of(&own)};
    memcpy(call.arguments, own.value, sizeof call.arguments);
    call.arguments[0] = first;
    struct remainder remainder;
    if (!remainder_find(thread, &call, result_of(&own), finisher_room(&own), &remainder) ||
        !(self->is_certain || make_certain(self, thread)))
        return;
    self->cut = own;
    self->first_argument = first;
    bool can_return = finisher_can_return(thread, &own);
    if (finisher_enter(thread, &own, first, &remainder))
        proceed(self, thread, &own, can_return ? STEP_RESTARTING : STEP_FINISHING);
    else
        proceed(self, thread, &self->cut, STEP_NONE);
}

static bool has_left_handler(struct repair *self, struct process thread, const stack_t *alternate)
{
    uint64_t top = (uint64_t)alternate->ss_sp + alternate->ss_size;
    return alternate->ss_size && take_signal_frame(thread, &self->cut, top);
}

/* At the end of a call that we have had it make. */
static void take_result(struct repair *self, struct process thread)
{
    struct registers now = {0};
    long result = thread_get_registers(thread, &now) ? result_of(&now) : -ESRCH;
    if (self->step == STEP_RESTARTING) {
        /* Detaching makes it look for signals, as if it had been in the call all along. */
        now.value[REGISTER_RESULT] = -ERESTARTNOHAND;
        proceed(self, thread, &now, STEP_NONE);
    } else if (self->step == STEP_ASKING) {
        stack_t alternate;
        self->is_certain = result == 0 &&
                           PROCESS_READ(&thread, finisher_room(&self->cut), &alternate) &&
                           !has_left_handler(self, thread, &alternate);
        proceed(self, thread, &self->cut, self->is_certain ? STEP_HELD : STEP_NONE);
    } else {
        self->cut.value[REGISTER_RESULT] += MAX(result, 0);
        bool goes_on = result > 0 || is_interruption(result);
        proceed(self, thread, &self->cut, goes_on ? STEP_HELD : STEP_NONE);
    }
}

/* A handler or job control would have cut the call without us. */
static void take_signal_stop(struct repair *self, struct process thread, int status)
{
    uint64_t bit = UINT64_C(1) << (WSTOPSIG(status) - 1);
    if (status >> 16 ? WSTOPSIG(status) == SIGTRAP : !(thread_status(thread, "SigCgt") & bit))
        return;
    /* Unless that call, like epoll_pwait(), was keeping it out. */
    struct registers again = wound_back(self);
    proceed(self, thread, self->kept_out & bit ? &again : &self->cut, STEP_NONE);
}

bool repair_release(struct repair *self, struct process thread, int status)
{
    bool is_call_stop = WSTOPSIG(status) == CALL_STOP;
    if (self->step != STEP_NONE && !is_call_stop) {
        take_signal_stop(self, thread, status);
    } else if (self->step > STEP_HELD && self->has_entered) {
        take_result(self, thread);
    } else if (self->step > STEP_HELD) {
        self->has_entered = true;
        self->may_block = self->step == STEP_FINISHING;
    }
    if (self->step == STEP_HELD) {
        self->step = STEP_NONE;
        (result_of(&self->cut) > 0 ? finish : restart)(self, thread);
    }
    long signal = is_call_stop || status >> 16 ? 0 : WSTOPSIG(status);
    bool skips = self->step == STEP_RESTARTING && !self->has_entered;
    return self->step != STEP_NONE &&
           ptrace(skips ? PTRACE_SYSEMU : PTRACE_SYSCALL, thread.tid, NULL, signal) == 0;
}

void repair_begin(struct repair *self, struct process thread)
{
    *self = (struct repair){.before = {NO_SYSTEM_CALL}};
    g_autofree char *text = process_file(&thread, "syscall", NULL);
    g_auto(GStrv) words = g_strsplit(text ?: "", " ", 0);
    if (g_strv_length(words) == 1 + SYSTEM_CALL_ARGUMENTS + 2) {
        self->before.number = strtol(words[0], NULL, 0);
        self->before.sp = strtoull(words[1 + SYSTEM_CALL_ARGUMENTS], NULL, 0);
    }
}

static bool is_call_at(struct process thread, uint64_t address)
{
    uint32_t word;
    return PROCESS_READ(&thread, address, &word) && word == SUPERVISOR_CALL;
}

static void note_return(struct repair *self, struct process thread)
{
    int number = number_of(&self->cut);
    long result = result_of(&self->cut);
    /* close() has given up its descriptor even when it fails, so it must not run twice. */
    bool may_be_ours = result > 0 || (result == -EINTR && number != SYS_close) ||
                       (result == -EPERM && number == SYS_ptrace);
    if (may_be_ours && recall_first_argument(thread, &self->cut, &self->first_argument))
        self->step = STEP_HELD;
    if (result == -EINTR)
        self->kept_out = thread_status(thread, "SigBlk");
    self->is_certain =
        number == self->before.number && self->cut.value[REGISTER_SP] == self->before.sp;
}

bool repair_stop(struct repair *self, struct process thread, struct stop *stop)
{
    bool was_under_repair = self->may_block;
    if (was_under_repair)
        take_result(self, thread);
    else if (!thread_get_registers(thread, &self->cut))
        return false;

    int number = number_of(&self->cut);
    uint64_t pc = self->cut.value[REGISTER_PC];
    bool has_returned = !self->cut.is_32_bit && is_call_at(thread, pc - SYSTEM_CALL_SIZE);
    bool is_wound_back = is_call_at(thread, pc) && number != SYS_rt_sigreturn &&
                         number != SYS_exit && number != SYS_exit_group && number != SYS_clone;
    stop->registers = self->cut;
    stop->registers.value[REGISTER_PC] += is_wound_back ? SYSTEM_CALL_SIZE : 0;
    stop->was_in_kernel = has_returned || is_wound_back;
    stop->was_waiting =
        is_wound_back ||
        (has_returned && (system_call_waits(number) || result_of(&self->cut) == -EINTR));
    if (has_returned && !was_under_repair)
        note_return(self, thread);
    bool restarts = self->step == STEP_HELD && self->is_certain && result_of(&self->cut) == -EINTR;
    stop->detours = restarts ? 2 : 0;
    return true;
}

void repair_exec(pid_t pid)
{
    struct process thread = {pid, pid};
    struct registers registers;
    struct remainder again = {.first_size = -1};
    if (!thread_get_registers(thread, &registers) || registers.is_32_bit ||
        !remainder_of_exec(thread, registers.value[REGISTER_SP], &again.call))
        return;
    registers.value[REGISTER_RESULT] = 0;
    if (finisher_enter(thread, &registers, 0, &again))
        thread_put_registers(thread, &registers);
}

void repair_snapshot(struct snapshot *snapshot)
{
    finisher_hide(snapshot);
}
