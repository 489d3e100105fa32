/* The Darwin back end against the stand-in kernel. Runs the case that it is given. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <unspool/probe.h>
#include <unspool/trace.h>

#include "check.h"
#include "compat/usdt.h"
#include "kernel.h"

#define SAME(a, b) (strcmp(a, b) == 0)

static const char *numbered(const char *prefix, int number)
{
    static char name[64];
    snprintf(name, sizeof name, "%s%d_", prefix, number);
    return name;
}

static usp_probe *loaded(const char *provider_name, usp_provider **provider)
{
    *provider = usp_provider_new(provider_name, 0);
    usp_probe *probe = usp_probe_new(*provider, "tick", "int");
    CHECK(usp_provider_load(*provider) == 0);
    return probe;
}

/* Whether a probe of one int is seen exactly once, under a name that starts and ends so. */
static bool fires_as(const usp_probe *probe, const char *provider, const char *name)
{
    unsigned before = kernel.hits;
    usp_probe_fire(probe, 77);
    return usp_probe_enabled(probe) && kernel.hits == before + 1 && last_hit.arguments[0] == 77 &&
           strncmp(last_hit.probe, provider, strlen(provider)) == 0 &&
           SAME(strrchr(last_hit.probe, ':') + 1, name);
}

static void arguments(void)
{
    usp_provider *shop = usp_provider_new("shop", 0);
    usp_probe *sold = usp_probe_new(shop, "item__sold",
                                    "char *item, int count, double price, bool, unsigned char, "
                                    "struct till *, float, long, short, int, int, uint64_t");
    usp_probe *idle = usp_probe_new(shop, "idle", "");
    CHECK(usp_provider_load(shop) == 0 && !usp_probe_enabled(sold));
    CHECK(SAME(dtrace_types("shop:libunspool:usp_probe_fire:item-sold"),
               "char *;int32_t;double;uint8_t;uint8_t;void *;float;int64_t;int16_t;int32_t;"
               "int32_t;uint64_t;"));
    CHECK(SAME(dtrace_types("*:idle"), ""));

    dtrace_start("shop:*:item-sold");
    CHECK(usp_probe_enabled(sold) && !usp_probe_enabled(idle));
    const char *tea = "tea";
    errno = EDOM;
    usp_probe_fire(idle);
    usp_probe_fire(sold, tea, -2, 3.5, true, 200, NULL, 0.25, -8L, -9, 10, 11, UINT64_MAX);
    const uint64_t expected[] = {
        (uintptr_t)tea, -2, 0x400c000000000000, 1, 200, 0, 0x3e800000, -8, -9, 10, 11, -1};
    CHECK(kernel.hits == 1 && errno == EDOM);
    CHECK(memcmp(last_hit.arguments, expected, sizeof expected) == 0);

    dtrace_stop();
    CHECK(!usp_probe_enabled(sold));
    usp_provider_free(shop);
    CHECK(dtrace_count("shop:*") == 0);
}

static void unloading_while_traced(void)
{
    usp_provider *shop;
    usp_probe *tick = loaded("shop", &shop);
    dtrace_start("shop:*");
    for (int round = 0; round < 3; round++) {
        CHECK(fires_as(tick, "shop", "tick"));
        CHECK(usp_provider_unload(shop) == 0 && !usp_probe_enabled(tick));
        CHECK(dtrace_count("shop:*") == 0);
        CHECK(usp_provider_load(shop) == 0 && usp_provider_load(shop) == 0);
        CHECK(dtrace_count("shop:*") == 1);
    }
}

static void a_large_provider_is_split(void)
{
    static usp_probe *probes[20000];
    usp_provider *big = usp_provider_new("big", 0);
    for (int i = 0; i < 20000; i++)
        probes[i] = usp_probe_new(big, numbered("probe", i), "int");
    CHECK(usp_provider_load(big) == 0 && kernel.images == 4);
    dtrace_start("big:*");
    CHECK(dtrace_count("big:*") == 20000);
    for (int i = 0; i < 20000; i += 7)
        CHECK(fires_as(probes[i], "big", numbered("probe", i)));
    usp_provider_free(big);
    CHECK(dtrace_count("big:*") == 0);
}

static void small_providers_are_merged(void)
{
    usp_provider *providers[300];
    usp_probe *probes[300];
    kernel.foreign_images = 39;
    for (int i = 0; i < 300; i++) {
        if (i == 150)
            dtrace_start("small*");
        probes[i] = loaded(numbered("small", i), &providers[i]);
    }
    CHECK(dtrace_count("small*") == 300);
    for (int i = 0; i < 300; i += 6)
        usp_provider_free(providers[i]);
    CHECK(dtrace_count("small*") == 250);
    for (int i = 0; i < 300; i++)
        CHECK(i % 6 == 0 || fires_as(probes[i], numbered("small", i), "tick"));
}

static void probes_are_added_one_by_one(void)
{
    usp_provider *jit, *other;
    usp_probe *probes[200], *bystander = loaded("other", &other);
    loaded("jit", &jit);
    dtrace_start("*");
    for (int i = 0; i < 200; i++) {
        probes[i] = usp_probe_new(jit, numbered("method", i), "int");
        CHECK(fires_as(probes[i], "jit", numbered("method", i)));
        CHECK(fires_as(probes[i / 2], "jit", numbered("method", i / 2)));
    }
    CHECK(dtrace_count("jit:*") == 201);
    /* Its image is shared with some of the jit's probes, whose other images must go too. */
    CHECK(fires_as(bystander, "other", "tick"));
    usp_provider_free(other);
    CHECK(dtrace_count("other:*") == 0 && dtrace_count("jit:*") == 201);
    CHECK(fires_as(probes[199], "jit", "method199_"));
}

static void sites_run_out_and_come_back(void)
{
    usp_provider *shop, *huge = usp_provider_new("huge", 0);
    usp_probe *tick = loaded("shop", &shop), *last = NULL;
    for (int i = 0; i < 32766; i++)
        last = usp_probe_new(huge, numbered("probe", i), "int");
    CHECK(usp_provider_load(huge) == -ENOSPC && strstr(usp_probe_error(), "huge"));
    dtrace_start("*:probe32765_");
    CHECK(dtrace_count("huge:*") == 0 && dtrace_count("shop:*") == 1);
    CHECK(!usp_probe_enabled(tick) && !usp_probe_enabled(last));
    usp_provider_free(shop);
    CHECK(usp_provider_load(huge) == 0 && fires_as(last, "huge", "probe32765_"));
}

static void lazy_providers_leave_the_kernel_alone(void)
{
    usp_provider *providers[3];
    usp_probe *probes[3];
    for (int i = 0; i < 3; i++) {
        providers[i] = usp_provider_new(numbered("lazy", i), USP_LAZY);
        probes[i] = usp_probe_new(providers[i], "tick", "int");
    }
    dtrace_start("*");
    CHECK(usp_provider_load(providers[0]) == 0 && !usp_probe_enabled(probes[0]));
    CHECK(usp_provider_load(providers[1]) == 0);
    usp_provider_free(providers[1]);
    CHECK(kernel.opens == 0);

    CHECK(usp_provider_publish(providers[0]) == 0 && fires_as(probes[0], "lazy0", "tick"));
    setenv("UNSPOOL_PUBLISH", "lazy*", true);
    CHECK(usp_provider_load(providers[2]) == 0 && fires_as(probes[2], "lazy2", "tick"));
}

static void a_refusal_leaves_probes_off(void)
{
    usp_provider *shop = usp_provider_new("shop", 0);
    usp_probe *tick = usp_probe_new(shop, "tick", "int");
    dtrace_start("*");
    kernel.open_error = ENOENT;
    CHECK(usp_provider_load(shop) == -ENOENT && !usp_probe_enabled(tick));
    kernel.open_error = 0;
    kernel.add_error = EACCES;
    CHECK(usp_provider_load(shop) == -EACCES && !usp_probe_enabled(tick));
    usp_probe_fire(tick, 1);
    CHECK(kernel.hits == 0 && strstr(usp_probe_error(), "shop"));
    kernel.add_error = 0;
    CHECK(usp_provider_load(shop) == 0 && fires_as(tick, "shop", "tick"));

    usp_provider *pid = usp_provider_new("pid", 0);
    CHECK(usp_probe_new(pid, "tick", "") && usp_provider_load(pid) == -EINVAL);
}

static void a_refused_removal_is_made_up_for(void)
{
    usp_provider *shop, *other;
    usp_probe *tick = loaded("shop", &shop);
    loaded("other", &other);
    dtrace_start("*");
    kernel.open_error = EMFILE;
    CHECK(usp_provider_unload(shop) == 0 && !usp_probe_enabled(tick));
    CHECK(usp_provider_load(shop) == 0 && fires_as(tick, "shop", "tick"));
    usp_provider_free(shop);
    kernel.open_error = 0;
    usp_provider_free(other);
    CHECK(dtrace_count("shop:*") == 0 && dtrace_count("other:*") == 0);
}

static void a_child_inherits_the_probes(void)
{
    usp_provider *shop, *other;
    usp_probe *tick = loaded("shop", &shop);
    dtrace_start("*");
    pid_t child = fork();
    if (child == 0) {
        CHECK(!usp_probe_enabled(tick));
        dtrace_start("*");
        CHECK(fires_as(tick, "shop", "tick") && fires_as(loaded("child", &other), "child", "tick"));
        usp_provider_free(shop);
        CHECK(dtrace_count("shop:*") == 0);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(fires_as(tick, "shop", "tick") && dtrace_count("child:*") == 0);
}

static atomic_bool stopping;

static void *fire_until_stopped(void *probe)
{
    while (!stopping)
        usp_probe_fire(probe, 77);
    CHECK(last_hit.arguments[0] == 77);
    return NULL;
}

static void unloading_while_a_thread_fires(void)
{
    usp_provider *shop;
    pthread_t thread;
    usp_probe *tick = loaded("shop", &shop);
    dtrace_start("shop:*");
    CHECK(pthread_create(&thread, NULL, fire_until_stopped, tick) == 0);
    for (int round = 0; round < 100; round++) {
        for (unsigned before = kernel.hits; kernel.hits == before;)
            usleep(100);
        CHECK(usp_provider_unload(shop) == 0);
        usleep(100);
        CHECK(usp_provider_load(shop) == 0);
    }
    stopping = true;
    CHECK(pthread_join(thread, NULL) == 0);
}

static void the_longest_names_fit(void)
{
    char name[65] = "";
    CHECK(!usp_provider_new(memset(name, 'n', 54), 0) && errno == ENAMETOOLONG);
    usp_provider *provider = usp_provider_new(name + 1, 0);
    CHECK(!usp_probe_new(provider, memset(name, 'n', 64), "") && errno == ENAMETOOLONG);
    CHECK(usp_probe_new(provider, name + 1, "") && usp_provider_load(provider) == 0);
    CHECK(dtrace_count("nnn*") == 1);
}

static void libusdt(void)
{
    const char *types[USDT_ARG_MAX];
    void *values[USDT_ARG_MAX];
    for (intptr_t i = 0; i < USDT_ARG_MAX; i++) {
        types[i] = i % 2 ? "char *" : "int";
        values[i] = (void *)(i << 40 | i);
    }
    usdt_provider_t *provider = usdt_create_provider("app", "mod-0x1");
    usdt_probedef_t *wide = usdt_create_probe("Shop::sell", "entry", USDT_ARG_MAX, types);
    usdt_probedef_t *narrow = usdt_create_probe("buy", "entry", 2, types);
    usdt_provider_add_probe(provider, wide);
    usdt_provider_add_probe(provider, narrow);
    CHECK(usdt_provider_enable(provider) == 0);
    CHECK(SAME(dtrace_types("app:mod-0x1:buy:entry"), "int64_t;char *;"));

    dtrace_start("app:mod-0x1:Shop::sell:entry");
    CHECK(usdt_is_enabled(wide->probe) && !usdt_is_enabled(narrow->probe));
    usdt_fire_probe(wide->probe, USDT_ARG_MAX, values);
    CHECK(kernel.hits == 1 && memcmp(last_hit.arguments, values, sizeof values) == 0);

    usdt_provider_disable(provider);
    usdt_provider_remove_probe(provider, narrow);
    CHECK(usdt_provider_enable(provider) == 0 && dtrace_count("app:*") == 1);
    usdt_provider_disable(provider);
    kernel.add_error = EACCES;
    CHECK(usdt_provider_enable(provider) == -1 && !usdt_is_enabled(wide->probe));
    CHECK(strstr(usdt_errstr(provider), strerror(EACCES)));
}

static void *emit_a_span(void *unused)
{
    USP_SPAN("in a thread");
    return unused;
}

static void tracing(void)
{
    pthread_t thread;
    CHECK(usp_trace_start("trace.fxt") == 0);
    CHECK(pthread_create(&thread, NULL, emit_a_span, NULL) == 0 && pthread_join(thread, NULL) == 0);
    {
        USP_SPAN("asleep");
        usleep(50000);
    }
    CHECK(usp_trace_stop() == 0);
}

#define CASE(name)  \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(arguments),
        CASE(unloading_while_traced),
        CASE(a_large_provider_is_split),
        CASE(small_providers_are_merged),
        CASE(probes_are_added_one_by_one),
        CASE(sites_run_out_and_come_back),
        CASE(lazy_providers_leave_the_kernel_alone),
        CASE(a_refusal_leaves_probes_off),
        CASE(a_refused_removal_is_made_up_for),
        CASE(a_child_inherits_the_probes),
        CASE(unloading_while_a_thread_fires),
        CASE(the_longest_names_fit),
        CASE(libusdt),
        CASE(tracing),
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (argc == 2 && SAME(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
