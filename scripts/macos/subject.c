/* Fires what subject.d expects. Given a file, it writes spans there, with no need of dtrace. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <unspool/probe.h>
#include <unspool/trace.h>

#include "compat/usdt.h"

static void must(bool succeeded)
{
    if (!succeeded) {
        fprintf(stderr, "subject: %s\n", usp_probe_error());
        exit(EXIT_FAILURE);
    }
}

static usp_probe *one_probe(usp_provider *provider)
{
    usp_probe *tick = usp_probe_new(provider, "tick", "");
    must(tick && usp_provider_load(provider) == 0);
    return tick;
}

static void fire_lazy_and_reloaded(void)
{
    usp_provider *lazy = usp_provider_new("lazy", USP_LAZY), *again = usp_provider_new("again", 0);
    usp_probe *tick = one_probe(lazy);
    usp_probe_fire(tick);
    must(usp_provider_publish(lazy) == 0);
    usp_probe_fire(tick);

    tick = one_probe(again);
    must(usp_provider_unload(again) == 0);
    usp_probe_fire(tick);
    must(usp_provider_load(again) == 0);
    usp_probe_fire(tick);
}

static void fire_split_and_merged(void)
{
    char name[32];
    usp_probe *probes[10000];
    usp_provider *big = usp_provider_new("big", 0);
    for (int i = 0; i < 10000; i++) {
        snprintf(name, sizeof name, "p%d", i + 1);
        must((probes[i] = usp_probe_new(big, name, "")));
    }
    must(usp_provider_load(big) == 0);
    for (int i = 0; i < 10000; i++)
        usp_probe_fire(probes[i]);
    usp_provider_free(big);

    for (int i = 0; i < 100; i++) {
        snprintf(name, sizeof name, "small%d_", i);
        probes[i] = one_probe(usp_provider_new(name, 0));
    }
    for (int i = 0; i < 100; i++)
        usp_probe_fire(probes[i]);
}

static void fire_through_libusdt(void)
{
    usdt_provider_t *provider = usdt_create_provider("compat", "module");
    usdt_probedef_t *hello = usdt_create_probe("function", "hello", 1, (const char *[]){"int"});
    must(usdt_provider_add_probe(provider, hello) == 0 && usdt_provider_enable(provider) == 0);
    usdt_fire_probe(hello->probe, 1, (void *[]){(void *)42});
}

static void fork_and_unload(usp_provider *provider, const usp_probe *probe)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(usp_probe_enabled(probe) || usp_provider_unload(provider) != 0);
    must(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
    alarm(120);
    usp_provider *shop = usp_provider_new("shop", 0);
    usp_probe *sold = usp_probe_new(shop, "item__sold", "char *item, int count, double price");
    usp_probe *many =
        usp_probe_new(shop, "many", "int,int,int,int,int,int,int,int,int,int,int,int");
    must(sold && many && usp_provider_load(shop) == 0);
    if (argc > 1) {
        must(usp_trace_start(argv[1]) == 0);
        {
            USP_SPAN("checkout");
        }
        must(usp_trace_stop() == 0);
    } else {
        while (!usp_probe_enabled(sold))
            usleep(10000);
        sleep(1); /* for dtrace to enable the rest, and start */
    }

    char item[] = "tea"; /* on the stack, since copyinstr() cannot bring in a page */
    usp_probe_fire(sold, item, -2, 3.5);
    usp_probe_fire(many, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    fork_and_unload(shop, sold);
    fire_lazy_and_reloaded();
    fire_split_and_merged();
    fire_through_libusdt();
    return EXIT_SUCCESS;
}
