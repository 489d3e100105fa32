/* Preloaded into the recorder, this passes the kernel off as the first one of Debian 12. */
#include <sys/utsname.h>

int uname(struct utsname *name)
{
    *name = (struct utsname){"Linux", "host", "6.1.0-9-amd64",
                             "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "x86_64"};
    return 0;
}
