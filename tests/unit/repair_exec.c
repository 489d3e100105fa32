/* repair_exec PROGRAM ARGUMENT...: runs it as if a stop had coincided with its exec. */
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/repair.h"

int main(int argc, char **argv)
{
    int gate[2], status;
    if (argc < 2 || pipe(gate) != 0)
        return 1;
    pid_t pid = fork();
    if (pid == 0) {
        close(gate[1]);
        return read(gate[0], &status, 1) < 0 || execv(argv[1], argv + 1);
    }
    if (ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_TRACEEXEC) != 0 || close(gate[1]) != 0 ||
        waitpid(pid, &status, 0) != pid || status >> 16 != PTRACE_EVENT_EXEC)
        return 1;
    repair_exec(pid);
    ptrace(PTRACE_DETACH, pid, NULL, NULL);
    return waitpid(pid, &status, 0) != pid || status != 0;
}
