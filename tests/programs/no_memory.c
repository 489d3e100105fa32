/* Fails the Nth allocation for every N, the dynamic loader's and mmap() included, and prints how
 * many there were. Each failed call must say so, and then work when it is repeated. Every
 * allocation spoils errno, as one may, and the library must not let that show. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <unspool/jit.h>
#include <unspool/trace.h>

#include "probe_strain.h"

enum {
    PROBES = 100
};

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static _Atomic long countdown; /* the allocation at which this reaches 0 fails */
static bool allocation_forbidden;

static bool fails(void)
{
    errno = ENOMEM;
    return --countdown == 0;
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

static bool made(const void *object)
{
    REQUIRE(object ? errno == EDOM : errno == ENOMEM);
    errno = EDOM;
    return object;
}

/* pthread_create() has a word of its own for it. */
static bool done(int result)
{
    REQUIRE(errno == EDOM && (result == 0 || result == -ENOMEM || result == -EAGAIN));
    return result == 0;
}

#define RETRY(succeeds) REQUIRE((succeeds) || (succeeds))
#define RETRY_EXPLAINED(succeeds) \
    REQUIRE((succeeds) || (strstr(usp_probe_error(), "memory") && (succeeds)))

static void use_provider(unsigned flags)
{
    usp_provider *shop;
    RETRY_EXPLAINED(made(shop = usp_provider_new("shop", flags)));
    usp_probe *probes[PROBES];
    for (int i = 0; i < PROBES; i++) {
        char name[16], signature[32];
        snprintf(name, sizeof name, "probe%d", i);
        snprintf(signature, sizeof signature, "int argument%d", i);
        RETRY_EXPLAINED(made(probes[i] = usp_probe_new(shop, name, signature)));
        if (i == PROBES / 2)
            RETRY_EXPLAINED(done(usp_provider_load(shop)));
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
    REQUIRE(errno == EDOM);
}

static void use_spans(long round)
{
    char category[32];
    snprintf(category, sizeof category, "category%ld", round);
    RETRY(done(usp_trace_set_category(category, false)));
    RETRY(done(usp_trace_start("/dev/null")));
    USP_INSTANT("streamed");
    REQUIRE(done(usp_trace_stop()));

    RETRY(done(usp_trace_start_flight(1)));
    allocation_forbidden = true;
    USP_INSTANT("kept");
    RETRY(done(usp_trace_dump("/dev/null")));
    allocation_forbidden = false;
    REQUIRE(done(usp_trace_stop()));
}

static void use_jit(void)
{
    static const char code[16];
    const usp_jit_function function = {sizeof function, "f", code, sizeof code};
    RETRY(done(usp_jit_announce(&function)));
    REQUIRE(done(usp_jit_retire(code)));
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
    usp_trace_set_buffer_size(1 << 18);
    long nth = 0;
    do {
        countdown = ++nth;
        errno = EDOM;
        for (unsigned flags = 0; flags <= (USP_LAZY | USP_FILE); flags++)
            use_provider(flags);
        use_spans(nth);
        use_jit();
        REQUIRE(lowest_free_descriptor() == descriptor);
    } while (countdown <= 0);
    countdown = 0;
    printf("%ld\n", nth - 1);
    return 0;
}
