/*
 * Preloaded into the recorder, this damages some of its reads of other processes, as a program that
 * corrupts its own memory would. The first GARBLE_AFTER reads are spared. Once it has damaged
 * enough, it ends the recording as Ctrl-C would.
 */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    RARITY = 40,
    ENOUGH = 100,
};

static _Atomic long spared, damaged;

/* Most structures have their pointers and lengths near their start. */
static void damage(uint8_t *bytes, size_t size, uint64_t address)
{
    size_t reach = random() % 2 && size > 128 ? 128 : size;
    size_t at = (size_t)random() % reach & -(size_t)4, width = (size_t)1 << random() % 4;
    const uint64_t values[] = {0,       UINT64_MAX, INT32_MAX,     INT64_MAX,
                               address, random(),   random() % 256};
    memcpy(bytes + at, &values[random() % (sizeof values / sizeof *values)],
           width < size - at ? width : size - at);
    if (++damaged == ENOUGH)
        kill(getpid(), SIGINT);
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                         const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    ssize_t size = syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
    if (size > 0 && (size_t)size <= lvec->iov_len && --spared < 0 && random() % RARITY == 0)
        damage(lvec->iov_base, size, (uintptr_t)rvec->iov_base);
    return size;
}

__attribute__((constructor)) static void begin(void)
{
    const char *count = getenv("GARBLE_AFTER");
    spared = count ? strtol(count, NULL, 10) : 0;
    srandom(getpid());
}
