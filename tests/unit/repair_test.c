/* Arranges the coincidences of stops and signals that a recording meets only once in a long while.
 */
#include "supervisor/repair.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

enum {
    PIPE_SIZE = 1 << 16,
    TRANSFER = 3 * PIPE_SIZE,
};

/* The child makes a call on `waited`. The decoy would serve that call at once. */
static int waited, decoy, event, data[2], results[2];
static struct process child;
static struct repair repair;
static int status;

/* Leaves the decoy in the register of a first argument, as any handler might. */
static int on_signal(void)
{
    return decoy;
}

static long wait_for_event(void)
{
    static struct epoll_event ready;
    return syscall(SYS_epoll_pwait, waited, &ready, 1, -1, NULL, 0);
}

static long wait_with_no_signals(void)
{
    static struct epoll_event ready;
    sigset_t all;
    sigfillset(&all);
    return epoll_pwait(waited, &ready, 1, -1, &all);
}

static long write_much(void)
{
    static char bytes[TRANSFER];
    return write(data[1], bytes, sizeof bytes);
}

/* A system call keeps every register, even one that a function's caller would give up. */
static long write_much_and_keep_registers(void)
{
    static char bytes[TRANSFER];
#ifdef __aarch64__
    register long result __asm__("x0") = data[1], number __asm__("x8") = SYS_write;
    register long start __asm__("x1") = (long)bytes, size __asm__("x2") = TRANSFER;
    register long kept __asm__("x17") = TRANSFER;
    __asm__ volatile("svc #0" : "+r"(result), "+r"(start), "+r"(size), "+r"(kept) : "r"(number));
#else
    long result = SYS_write, start = (long)bytes, size = TRANSFER;
    register long kept __asm__("r10") = TRANSFER;
    __asm__ volatile("syscall"
                     : "+a"(result), "+S"(start), "+d"(size), "+r"(kept)
                     : "D"(data[1])
                     : "rcx", "r11");
#endif
    return start == (long)bytes && size == TRANSFER && kept == TRANSFER ? result : 0;
}

static void await_blocking(void)
{
    for (;; g_usleep(1000)) {
        g_autofree char *call = process_file(&child, "syscall", NULL);
        gint64 number = g_ascii_strtoll(call, NULL, 10);
        if (number == SYS_epoll_pwait || number == SYS_write)
            return;
    }
}

static int watching(int fd)
{
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN});
    return poller;
}

static void start(long (*call)(void), int handler_flags)
{
    assert_true(pipe(data) == 0 && pipe(results) == 0);
    assert_int_equal(fcntl(data[0], F_SETPIPE_SZ, PIPE_SIZE), PIPE_SIZE);
    waited = watching(event = eventfd(0, 0));
    decoy = call == wait_for_event ? watching(eventfd(1, 0)) : data[1];
    if ((child.pid = child.tid = fork()) == 0) {
        static char stack[1 << 16];
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        struct sigaction action = {.sa_handler = (sighandler_t)(void (*)(void))on_signal,
                                   .sa_flags = handler_flags};
        sigaction(SIGUSR1, &action, NULL);
        for (;;) {
            long result = call();
            result = result < 0 ? -errno : result;
            if (write(results[1], &result, sizeof result) < 0)
                _exit(1);
        }
    }
    await_blocking();
}

static int end(void **state G_GNUC_UNUSED)
{
    kill(child.pid, SIGKILL);
    return waitpid(child.pid, NULL, 0) < 0;
}

static void resume_until_stop(int request, long signal)
{
    assert_int_equal(ptrace(request, child.tid, NULL, signal), 0);
    assert_int_equal(waitpid(child.tid, &status, 0), child.tid);
}

static void attach(void)
{
    assert_int_equal(ptrace(PTRACE_SEIZE, child.tid, NULL, PTRACE_O_TRACESYSGOOD), 0);
    repair = (struct repair){0};
}

/* `seems_running` is for a thread that has only just begun its call. */
static void hold(bool seems_running)
{
    attach();
    if (!seems_running)
        repair_begin(&repair, child);
    resume_until_stop(PTRACE_INTERRUPT, 0);
    assert_true(repair_stop(&repair, child, &(struct stop){0}));
}

/* Has a signal cut the call, and stops the thread just as the handler has returned. */
static void hold_after_handler(void)
{
    attach();
    kill(child.pid, SIGUSR1);
    waitpid(child.tid, &status, 0);
    resume_until_stop(PTRACE_SYSCALL, SIGUSR1);
    resume_until_stop(PTRACE_SYSCALL, 0);
    assert_int_equal(WSTOPSIG(status), CALL_STOP);
    ptrace(PTRACE_INTERRUPT, child.tid, NULL, NULL);
    resume_until_stop(PTRACE_CONT, 0);
    assert_int_equal(status >> 16, PTRACE_EVENT_STOP);
    assert_true(repair_stop(&repair, child, &(struct stop){0}));
}

static void release(void)
{
    while (repair_release(&repair, child, status))
        waitpid(child.tid, &status, 0);
    long signal = status >> 16 || WSTOPSIG(status) == CALL_STOP ? 0 : WSTOPSIG(status);
    assert_int_equal(ptrace(PTRACE_DETACH, child.tid, NULL, signal), 0);
}

static long next_result(void)
{
    long result = 0;
    assert_int_equal(read(results[0], &result, sizeof result), sizeof result);
    return result;
}

static void assert_still_waiting(void)
{
    await_blocking();
    eventfd_write(event, 1);
    assert_int_equal(next_result(), 1);
}

static void *drain(void *unused)
{
    static char bytes[PIPE_SIZE];
    for (ssize_t left = TRANSFER; left > 0;)
        left -= read(data[0], bytes, MIN(left, PIPE_SIZE));
    return unused;
}

TEST(a_wait_goes_on)
{
    start(wait_for_event, SA_ONSTACK);
    for (int seems_running = 0; seems_running < 2; seems_running++) {
        hold(seems_running);
        kill(child.pid, SIGWINCH);
        release();
        await_blocking();
    }
    assert_still_waiting();
}

TEST(a_signal_during_the_stop_ends_a_wait)
{
    start(wait_for_event, 0);
    for (int seems_running = 0; seems_running < 2; seems_running++) {
        hold(seems_running);
        kill(child.pid, SIGUSR1);
        release();
        assert_int_equal(next_result(), -EINTR);
        await_blocking();
    }
}

static void take_a_pipeful(void)
{
    static char bytes[PIPE_SIZE];
    assert_int_equal(read(data[0], bytes, PIPE_SIZE), PIPE_SIZE);
    for (int queued = 0; ioctl(data[0], FIONREAD, &queued) == 0 && queued < PIPE_SIZE;)
        g_usleep(1000);
}

TEST(a_transfer_that_is_cut_twice_finishes_after_we_have_gone)
{
    start(write_much, SA_ONSTACK);
    for (int seems_running = 0; seems_running < 2; seems_running++) {
        hold(seems_running);
        release();
        take_a_pipeful();
    }
    assert_int_equal(next_result(), TRANSFER);
}

TEST(a_transfer_keeps_its_registers)
{
    start(write_much_and_keep_registers, 0);
    hold(false);
    GThread *reader = g_thread_new(NULL, drain, NULL);
    release();
    assert_int_equal(next_result(), TRANSFER);
    g_thread_join(reader);
}

TEST(a_signal_that_a_wait_keeps_out_does_not_end_it)
{
    start(wait_with_no_signals, 0);
    for (int seems_running = 0; seems_running < 2; seems_running++) {
        hold(seems_running);
        kill(child.pid, SIGUSR1);
        release();
        await_blocking();
    }
    assert_still_waiting();
}

TEST(a_signal_during_the_stop_ends_a_transfer)
{
    start(write_much, SA_RESTART);
    hold(false);
    kill(child.pid, SIGUSR1);
    release();
    assert_int_equal(next_result(), PIPE_SIZE);
}

static void assert_wait_stays_cut(int handler_flags)
{
    start(wait_for_event, handler_flags);
    for (int round = 0; round < 2; round++) {
        hold_after_handler();
        release();
        assert_int_equal(next_result(), -EINTR);
        await_blocking();
    }
    /* The handler's frame is still there, and must not be taken for a new one. */
    hold(true);
    release();
    assert_still_waiting();
}

TEST(a_wait_that_a_handler_has_cut_stays_cut)
{
    assert_wait_stays_cut(0);
}

TEST(and_so_does_one_whose_handler_has_its_own_stack)
{
    assert_wait_stays_cut(SA_ONSTACK);
}

TEST(a_transfer_that_a_handler_has_cut_stays_cut)
{
    start(write_much, SA_ONSTACK);
    hold_after_handler();
    release();
    assert_int_equal(next_result(), PIPE_SIZE);
}

int main(void)
{
    alarm(120); /* a call that has lost its signal would wait for ever */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_wait_goes_on, end),
        cmocka_unit_test_teardown(a_signal_during_the_stop_ends_a_wait, end),
        cmocka_unit_test_teardown(a_transfer_that_is_cut_twice_finishes_after_we_have_gone, end),
        cmocka_unit_test_teardown(a_transfer_keeps_its_registers, end),
        cmocka_unit_test_teardown(a_signal_that_a_wait_keeps_out_does_not_end_it, end),
        cmocka_unit_test_teardown(a_signal_during_the_stop_ends_a_transfer, end),
        cmocka_unit_test_teardown(a_wait_that_a_handler_has_cut_stays_cut, end),
        cmocka_unit_test_teardown(and_so_does_one_whose_handler_has_its_own_stack, end),
        cmocka_unit_test_teardown(a_transfer_that_a_handler_has_cut_stays_cut, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
