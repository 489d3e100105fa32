/* Times probes against their peers, in nanoseconds of this thread's CPU time. The two sides of a
 * comparison take turns, and the round with the median ratio is printed, as a line for each side.
 */
#define _SDT_HAS_SEMAPHORES 1

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <unspool/probe.h>

enum {
    ROUNDS = 101,
    CHECKS = 500000,
    HITS = 500,
    MANY = 10000,
    LAZY = 500,
};

__attribute__((section(".probes"))) volatile unsigned short fixed_hit_semaphore;

static usp_probe *hit;
static char names[MANY][16];
static const char *empty_library;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Under a tracer these loops measure hits, and otherwise the disabled check. */
__attribute__((noinline)) static double loop_static(long count)
{
    double start = now();
    for (long i = 0; i < count; i++)
        if (__builtin_expect(fixed_hit_semaphore, 0))
            STAP_PROBE2(fixed, hit, i, count);
    return (now() - start) / count;
}

__attribute__((noinline)) static double loop_ours(long count)
{
    const usp_probe *probe = hit;
    double start = now();
    for (long i = 0; i < count; i++)
        if (usp_probe_enabled(probe))
            usp_probe_fire(probe, i, count);
    return (now() - start) / count;
}

/*
 * The first return after a hit is mispredicted, which can be a quarter of the hit's cost. A probe
 * in a function pays that every time, and a static one in a bare loop never does.
 */
__attribute__((noinline)) static void event_static(long id, long size)
{
    if (__builtin_expect(fixed_hit_semaphore, 0))
        STAP_PROBE2(fixed, hit, id, size);
}

__attribute__((noinline)) static void event_ours(long id, long size)
{
    if (usp_probe_enabled(hit))
        usp_probe_fire(hit, id, size);
}

static inline double time_calls(void (*event)(long id, long size), long count)
{
    double start = now();
    for (long i = 0; i < count; i++)
        event(i, count);
    return (now() - start) / count;
}

static double call_static(long count)
{
    return time_calls(event_static, count);
}

static double call_ours(long count)
{
    return time_calls(event_ours, count);
}

static usp_provider *load_provider(long count, unsigned flags)
{
    static const char *const signatures[] = {"long id, long size", "char *name", "",
                                             "char *item, int count, double price"};
    usp_provider *provider = usp_provider_new("many", flags);
    for (long i = 0; i < count; i++)
        if (!usp_probe_new(provider, names[i], signatures[i % 4]))
            abort();
    if (usp_provider_load(provider) != 0)
        abort();
    return provider;
}

static double time_provider(long count, unsigned flags)
{
    double start = now();
    usp_provider *provider = load_provider(count, flags);
    double time = now() - start;
    usp_provider_free(provider);
    return time;
}

static double run_eager(long count)
{
    return time_provider(count, 0);
}

static double run_lazy(long count)
{
    return time_provider(count, USP_LAZY);
}

static double run_late(long count)
{
    usp_provider *provider = load_provider(1, 0);
    double start = now();
    for (long i = 1; i <= count; i++)
        usp_probe_new(provider, names[i], "long id, long size");
    double time = (now() - start) / count;
    usp_provider_free(provider);
    return time;
}

static double run_dlopen(long count __attribute__((unused)))
{
    double start = now();
    void *library = dlopen(empty_library, RTLD_NOW);
    double time = now() - start;
    if (!library)
        abort();
    dlclose(library);
    return time;
}

struct side {
    const char *name;
    double (*run)(long count);
    long count;
};

/* A few runs, so that a side is timed with its own data in the caches. */
static double take_turn(struct side side)
{
    double best = side.run(side.count);
    for (int run = 0; run < 2; run++) {
        double time = side.run(side.count);
        best = time < best ? time : best;
    }
    return best;
}

struct round {
    double a, b;
};

static int by_ratio(const void *left, const void *right)
{
    const struct round *x = left, *y = right;
    return (x->a / x->b > y->a / y->b) - (x->a / x->b < y->a / y->b);
}

static void compare(struct side a, struct side b)
{
    struct round rounds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        rounds[i].a = take_turn(a);
        rounds[i].b = take_turn(b);
    }
    qsort(rounds, ROUNDS, sizeof *rounds, by_ratio);
    printf("%s %g\n%s %g\n", a.name, rounds[ROUNDS / 2].a, b.name, rounds[ROUNDS / 2].b);
}

static long anonymous_bytes(void)
{
    long kilobytes = 0;
    FILE *status = fopen("/proc/self/smaps_rollup", "r");
    for (char line[256]; fgets(line, sizeof line, status);)
        sscanf(line, "Anonymous: %ld", &kilobytes);
    fclose(status);
    return kilobytes * 1024;
}

/* The heap and other private pages, and the whole of the image's file, mapped or not. */
static void measure_memory(void)
{
    long before = anonymous_bytes();
    int image = dup(STDERR_FILENO);
    close(image);
    load_provider(MANY, 0);
    struct stat file;
    if (fstat(image, &file) != 0)
        abort();
    printf("bytes %ld\n", anonymous_bytes() - before + file.st_size);
}

static void measure_loading(void)
{
    compare((struct side){"dlopen", run_dlopen}, (struct side){"many", run_eager, MANY});
    compare((struct side){"one", run_eager, 1}, (struct side){"lazy", run_lazy, LAZY});
    printf("late %g\n", run_late(MANY - 1));
}

static void measure_firing(bool traced)
{
    usp_provider *provider = usp_provider_new("ours", 0);
    hit = usp_probe_new(provider, "hit", "long, long");
    usp_provider_load(provider);
    if (traced) {
        puts("ready");
        fflush(stdout);
        while (!fixed_hit_semaphore || !usp_probe_enabled(hit))
            usleep(10000);
        /* The semaphores rise before the tracer's programs are in place. */
        sleep(1);
    }
    long count = traced ? HITS : CHECKS;
    compare((struct side){"static-loop", loop_static, count},
            (struct side){"ours-loop", loop_ours, count});
    compare((struct side){"static-function", call_static, count},
            (struct side){"ours-function", call_ours, count});
}

int main(int argc, char **argv)
{
    alarm(120);
    for (int i = 0; i < MANY; i++)
        snprintf(names[i], sizeof names[i], "probe_%d", i);
    if (argc == 3 && strcmp(argv[1], "loading") == 0) {
        empty_library = argv[2];
        measure_loading();
    } else if (argc == 2 && strcmp(argv[1], "memory") == 0) {
        measure_memory();
    } else {
        measure_firing(argc == 2 && strcmp(argv[1], "traced") == 0);
    }
    return 0;
}
