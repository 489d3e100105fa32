/* Fails the Nth allocation for every N, the dynamic loader's and mmap() included, and prints how
 * many there were. Each failed call must say so, and then work when it is repeated. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe_strain.h"

enum {
    PROBES = 100
};

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static long countdown; /* the allocation at which this reaches 0 fails */
static bool allocation_forbidden;

static bool fails(void)
{
    if (--countdown != 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    REQUIRE(!allocation_forbidden);
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    REQUIRE(!allocation_forbidden);
    return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return fails() ? MAP_FAILED : (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

static void require_explained(void)
{
    REQUIRE(errno == ENOMEM && strstr(usp_probe_error(), "memory"));
}

#define RETRIED(call) ((call) || (require_explained(), (call)))

static void use_provider(unsigned flags)
{
    usp_provider *shop;
    REQUIRE(RETRIED(shop = usp_provider_new("shop", flags)));
    usp_probe *probes[PROBES];
    for (int i = 0; i < PROBES; i++) {
        char name[16], signature[32];
        snprintf(name, sizeof name, "probe%d", i);
        snprintf(signature, sizeof signature, "int argument%d", i);
        REQUIRE(RETRIED(probes[i] = usp_probe_new(shop, name, signature)));
        if (i == PROBES / 2)
            REQUIRE(RETRIED(usp_provider_load(shop) == 0));
    }

    /* A check may be in a signal handler, so it must publish without malloc(). */
    allocation_forbidden = true;
    for (int attempt = 0; attempt < 2 && !is_published(probes[PROBES - 1]); attempt++) {
        ring(probes[PROBES - 1]);
        usp_probe_enabled(probes[PROBES - 1]);
    }
    for (int i = 0; i < PROBES; i++) {
        REQUIRE(is_published(probes[i]));
        set_semaphore(probes[i], 1);
        REQUIRE(usp_probe_enabled(probes[i]));
        usp_probe_fire(probes[i], i);
    }
    allocation_forbidden = false;
    usp_provider_free(shop);
}

static int lowest_free_descriptor(void)
{
    int fd = dup(STDERR_FILENO);
    close(fd);
    return fd;
}

int main(void)
{
    alarm(60);
    int descriptor = lowest_free_descriptor();
    long nth = 0;
    do {
        countdown = ++nth;
        for (unsigned flags = 0; flags <= (USP_LAZY | USP_FILE); flags++)
            use_provider(flags);
        REQUIRE(lowest_free_descriptor() == descriptor);
    } while (countdown <= 0);
    countdown = 0;
    printf("%ld\n", nth - 1);
    return 0;
}
