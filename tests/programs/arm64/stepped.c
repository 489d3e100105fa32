/*
 * Has a child take single steps through known calls and a signal's delivery, and linger at each
 * instruction for a recording to sample it. Prints how many steps there were.
 */
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used)) static

static volatile long sink;

FUNCTION void leaf(void)
{
    sink++;
}

FUNCTION void large(void)
{
    volatile char room[70000];
    room[0] = 1;
    leaf();
    sink += room[0];
}

FUNCTION void variable(int size)
{
    volatile char room[size];
    room[0] = 1;
    large();
    sink += room[0];
}

FUNCTION void handler(int number)
{
    leaf();
    sink += number;
}

FUNCTION void signaller(void)
{
    kill(getpid(), SIGUSR1);
    sink++;
}

FUNCTION void outer(void)
{
    variable(40);
    signaller();
    sink++;
}

static void run_subject(void)
{
    static char other_stack[1 << 16];
    sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (;;)
        outer();
}

static struct user_regs_struct registers_of(pid_t pid)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){&user, sizeof user}) != 0)
        exit(1);
    return user;
}

/* Returns the signal that is to be delivered with the next. */
static long step(pid_t pid, long signal_number)
{
    int status;
    ptrace(PTRACE_SINGLESTEP, pid, NULL, signal_number);
    waitpid(pid, &status, 0);
    return WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0;
}

static void seize(pid_t pid)
{
    ptrace(PTRACE_SEIZE, pid, NULL, NULL);
    ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
    waitpid(pid, NULL, 0);
}

/* It waits in a loop of one instruction, put over the one that it is at, while it is recorded. */
static void linger(pid_t pid, uint64_t pc)
{
    const long branch_to_itself = 0x14000000;
    long code = ptrace(PTRACE_PEEKTEXT, pid, pc, NULL);
    ptrace(PTRACE_POKETEXT, pid, pc, (code & ~0xffffffffL) | branch_to_itself);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
    usleep(20000);
    ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
    waitpid(pid, NULL, 0);
    ptrace(PTRACE_POKETEXT, pid, pc, code);
}

int main(void)
{
    pid_t pid = fork();
    if (pid == 0)
        run_subject();
    usleep(200000);
    seize(pid);
    long due = 0;
    while (registers_of(pid).pc != (uint64_t)outer)
        due = step(pid, due);
    int steps = 0;
    do {
        /* A signal that is on its way would be lost, or delivered unseen. */
        struct user_regs_struct user = registers_of(pid);
        uint32_t before = ptrace(PTRACE_PEEKTEXT, pid, user.pc - 4, NULL);
        if (!due && !(before == 0xd4000001 && user.regs[8] == SYS_kill))
            linger(pid, user.pc);
        due = step(pid, due);
        steps++;
    } while (registers_of(pid).pc != (uint64_t)outer);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    printf("%d\n", steps);
    return 0;
}
