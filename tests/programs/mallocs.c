/*
 * Allocates in known ways. The first word chooses which, and the second how much or how often.
 * Counts are printed as "FUNCTION BYTES".
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it leaks on purpose */
#define KNOWN __attribute__((noinline)) static
#define CHECK(condition)                                                \
    do {                                                                \
        if (!(condition)) {                                             \
            fprintf(stderr, "line %d: not %s\n", __LINE__, #condition); \
            _exit(1);                                                   \
        }                                                               \
    } while (0)

enum {
    MB = 1 << 20
};

/* Keeps the compiler from dropping the block, or from making its allocation a jump. */
static inline __attribute__((always_inline)) void *used(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

#define DEFINE_CHURN(name, size, call)                      \
    KNOWN void name(size_t bytes)                           \
    {                                                       \
        for (size_t done = 0; done < bytes; done += (size)) \
            free(memset(used(call), 1, (size) / 16));       \
        printf("%s %zu\n", #name, bytes);                   \
    }

static void *aligned(size_t size)
{
    void *block;
    return posix_memalign(&block, 64, size) ? NULL : block;
}

DEFINE_CHURN(small, 64, malloc(64))
DEFINE_CHURN(large, MB, malloc(MB))
DEFINE_CHURN(zeroed, 1024, calloc(8, 128))
DEFINE_CHURN(grown, 4096, realloc(used(malloc(1024)), 3072))
DEFINE_CHURN(grown_array, 4096, reallocarray(used(NULL), 64, 64))
DEFINE_CHURN(posix_aligned, 4096, aligned(4096))
DEFINE_CHURN(c11_aligned, 4096, aligned_alloc(64, 4096))
DEFINE_CHURN(old_aligned, 4096, memalign(64, 4096))
DEFINE_CHURN(paged, 8192, valloc(8192))

static void kinds(size_t megabytes)
{
    void (*const all[])(size_t) = {small,         large,       zeroed,      grown, grown_array,
                                   posix_aligned, c11_aligned, old_aligned, paged};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        all[i](megabytes * MB);
}

KNOWN void *allocate(size_t size)
{
    return used(malloc(size));
}

/* Two ways to the same place, with the same stack pointer, and in step with the interval. */
KNOWN void left(void)
{
    free(used(allocate(1024)));
    used(NULL);
}

KNOWN void right(void)
{
    free(used(allocate(3072)));
    used(NULL);
}

static void twins(size_t megabytes)
{
    for (size_t done = 0; done < megabytes * MB; done += 4096) {
        left();
        right();
    }
    printf("left %zu\nright %zu\n", megabytes * MB / 4, megabytes * MB / 4 * 3);
}

KNOWN void descend(size_t depth, size_t size) /* NOLINT(misc-no-recursion) */
{
    if (depth > 0)
        descend(depth - 1, size);
    else
        free(used(malloc(size)));
    used(NULL);
}

/* Too deep to be remembered, so that every sample needs the recorder. */
static void deep(size_t megabytes)
{
    for (size_t done = 0; done < megabytes * MB; done += 16384)
        descend(200, 16384);
    printf("descend %zu\n", megabytes * MB);
}

KNOWN void drip(size_t size)
{
    used(malloc(size));
}

KNOWN void churn(void *recent[100])
{
    for (int i = 0; i < 100; i++) {
        free(recent[i]);
        recent[i] = used(malloc(256));
    }
}

static void leak(size_t megabytes)
{
    static void *recent[100];
    for (size_t done = 0; done < megabytes * MB; done += 256) {
        churn(recent);
        drip(256);
    }
    printf("drip %zu\n", megabytes * MB);
}

static void *free_all(void *blocks)
{
    for (void **block = blocks; *block; block++)
        free(*block);
    return NULL;
}

/* Only what keep() and drip() allocate outlives it. */
KNOWN void *keep(void)
{
    return used(malloc(4 * MB));
}

static void lifetimes(size_t count)
{
    void *kept = keep(), **blocks = calloc(count + 1, sizeof *blocks);
    CHECK(!realloc(used(kept), PTRDIFF_MAX) && errno == ENOMEM);
    if (fork() == 0) {
        free(kept);
        drip(2 * MB);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    for (size_t i = 0; i < count; i++)
        blocks[i] = realloc(allocate(2048), 4096);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, free_all, blocks) == 0 && pthread_join(thread, NULL) == 0);
    free(blocks);
}

static void ignore(int number)
{
    (void)number;
}

static void *allocate_until_cancelled(void *rounds)
{
    pthread_cancel(pthread_self());
    sigset_t mask, now;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (; *(size_t *)rounds > 0; --*(size_t *)rounds) {
        errno = EDOM;
        descend(*(size_t *)rounds % 2 * 200, 65536);
        pthread_sigmask(SIG_SETMASK, NULL, &now);
        CHECK(errno == EDOM && sigismember(&now, SIGUSR1) && !sigismember(&now, SIGALRM));
    }
    pthread_testcancel();
    return NULL;
}

static void drip_on_exit(void *value)
{
    (void)value;
    drip(MB);
}

static void *set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

static void manners(size_t rounds)
{
    int first_free = dup(0);
    close(first_free);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pthread_t threads[4];
    size_t rounds_left[4];
    for (int i = 0; i < 4; i++) {
        rounds_left[i] = rounds;
        CHECK(pthread_create(&threads[i], NULL, allocate_until_cancelled, &rounds_left[i]) == 0);
    }
    for (int i = 0; i < 20; i++) {
        pid_t child = i % 2 ? fork() : (pid_t)syscall(SYS_fork);
        if (child == 0) {
            if (i % 2)
                descend(200, MB);
            _exit(0);
        }
        int status;
        CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
    }
    for (int i = 0; i < 4; i++) {
        void *result;
        CHECK(!pthread_join(threads[i], &result) && result == PTHREAD_CANCELED && !rounds_left[i]);
    }
    pthread_key_t key;
    pthread_key_create(&key, drip_on_exit);
    CHECK(!pthread_create(threads, NULL, set_key, &key) && !pthread_join(threads[0], NULL));
    volatile size_t half = SIZE_MAX / 2;
    CHECK(!used(calloc(half, 4)) && !used(reallocarray(NULL, half, 4)) && errno == ENOMEM);
    CHECK(!dlerror() && dup(0) == first_free);
    printf("first descriptor %d\n", first_free);
}

static void become(int way, char **words)
{
    const char *self = words[0];
    char *const none[] = {NULL};
    switch (way) {
    case 0:
        execve(self, words, none);
        break;
    case 1:
        execv(self, words);
        break;
    case 2:
        execvp(self, words);
        break;
    case 3:
        execvpe(self, words, environ);
        break;
    case 4:
        execl(self, self, words[1], words[2], NULL);
        break;
    case 5:
        execlp(self, self, words[1], words[2], NULL);
        break;
    case 6:
        execle(self, self, words[1], words[2], NULL, none);
        break;
    case 7:
        fexecve(open(self, O_PATH | O_CLOEXEC), words, environ);
        break;
    default:
        execveat(open("/proc/self", O_PATH | O_CLOEXEC), "exe", words, environ, 0);
    }
    _exit(1);
}

/* Each of eleven children leaks. */
static void children(size_t megabytes)
{
    char size[32], *words[] = {program_invocation_name, "drip", size, NULL};
    snprintf(size, sizeof size, "%zu", megabytes * MB);
    for (volatile int way = 0; way < 11; way++) {
        pid_t child;
        if (way >= 9)
            CHECK(!(way == 9 ? posix_spawn : posix_spawnp)(&child, *words, NULL, NULL, words,
                                                           environ));
        else if ((child = vfork()) == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            become(way, words);          /* NOLINT(clang-analyzer-unix.Vfork) */
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    CHECK(execl("/no/such/file", "none", NULL) == -1 && errno == ENOENT);
}

/* The two take turns at one address. Each is in a file of its own name. */
static void plugins(size_t rounds)
{
    for (size_t i = 0; i < 2 * rounds; i++) {
        const char *path = i % 2 ? "./other" : "./first";
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        ((void (*)(void))dlsym(plugin, path + 2))();
        dlclose(plugin);
    }
}

/* Does a round for each line of its input. */
static void on_demand(size_t megabytes)
{
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    for (char line[16]; fgets(line, sizeof line, stdin);)
        deep(megabytes);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(size_t amount);
    } ways[] = {{"kinds", kinds},       {"twins", twins},         {"deep", deep},
                {"leak", leak},         {"lifetimes", lifetimes}, {"manners", manners},
                {"children", children}, {"drip", drip},           {"on-demand", on_demand},
                {"plugins", plugins}};
    for (size_t i = 0; count == 3 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(words[1], ways[i].name) == 0) {
            ways[i].run(strtoul(words[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
