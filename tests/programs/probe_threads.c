/*
 * Threads and signal handlers check and fire, while others define, load, unload, free and fork.
 * With an argument, a further thread keeps loading that library, whose constructor uses probes.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe_strain.h"

enum {
    ROUNDS = 300
};

static usp_provider *shop;
static usp_probe *sold;
static atomic_bool done;
static atomic_long hits;

static void hit(int number)
{
    if (usp_probe_enabled(sold))
        hits++;
    usp_probe_fire(sold, "tea", number);
}

static void *keep_firing(void *unused)
{
    for (int i = 0; !done; i++)
        hit(i);
    return unused;
}

static void *keep_defining(void *prefix)
{
    for (int i = 0; i < ROUNDS; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", (char *)prefix, i);
        REQUIRE(usp_probe_new(shop, name, "int"));

        usp_provider *brief = usp_provider_new("brief", i % 2 ? USP_LAZY : 0);
        usp_probe *probe = usp_probe_new(brief, "probe", "int");
        REQUIRE(probe && usp_provider_load(brief) == 0);
        usp_probe_fire(probe, i);
        usp_provider_free(brief);
    }
    return NULL;
}

static void *keep_loading(void *path)
{
    for (int i = 0; path && i < ROUNDS; i++) {
        void *library = dlopen(path, RTLD_NOW);
        REQUIRE(library && dlclose(library) == 0);
    }
    return NULL;
}

/* Whatever the other threads held at the fork, the child must find the library usable. */
static void use_in_child(void)
{
    int status;
    if (fork() == 0) {
        alarm(30);
        usp_provider *own = usp_provider_new("child", USP_LAZY);
        usp_probe *probe = usp_probe_new(own, "probe", "");
        usp_provider_load(own);
        ring(probe);
        usp_probe_enabled(probe);
        _exit(!is_published(probe));
    }
    REQUIRE(wait(&status) > 0 && status == 0);
}

static void cycle(int round)
{
    REQUIRE(usp_provider_load(shop) == 0);
    while (!is_published(sold)) {
        ring(sold);
        hit(round);
        sched_yield();
    }
    set_semaphore(sold, 1);
    hit(round);
    set_semaphore(sold, round % 2);
    REQUIRE(usp_provider_unload(shop) == 0 && !usp_probe_enabled(sold));
}

int main(int argc, char **argv)
{
    alarm(100);
    shop = usp_provider_new("shop", USP_LAZY);
    sold = usp_probe_new(shop, "sold", "char *, int");
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = hit, .sa_flags = SA_RESTART}, NULL);

    pthread_t firing, others[3];
    pthread_create(&firing, NULL, keep_firing, NULL);
    pthread_create(&others[0], NULL, keep_defining, "a");
    pthread_create(&others[1], NULL, keep_defining, "b");
    pthread_create(&others[2], NULL, keep_loading, argc > 1 ? argv[1] : NULL);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_kill(others[round % 2], SIGUSR1);
        cycle(round);
        if (round % 50 == 25)
            use_in_child();
    }
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
    done = true;
    pthread_join(firing, NULL);
    REQUIRE(hits >= ROUNDS);
    usp_provider_free(shop);
    return 0;
}
