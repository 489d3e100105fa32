/*
 * deny CALL[,CALL...] COMMAND...: runs a command with system calls refused, as containers do.
 * They fail with EPERM or, if the name ends in `?`, with ENOSYS.
 */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int failed = argc < 3;
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, geteuid() != 0); /* which would end setuid */
    for (char *call; !failed && (call = strsep(&argv[1], ","));) {
        int error = strchr(call, '?') ? ENOSYS : EPERM;
        call[strcspn(call, "?")] = '\0';
        failed =
            seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), seccomp_syscall_resolve_name(call), 0);
    }
    if (!failed && seccomp_load(filter) == 0)
        execvp(argv[2], argv + 2);
    perror("deny");
    return 1;
}
