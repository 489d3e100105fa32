/* Uses probes as its standard input tells it to, and answers each line with one line. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "probe/registry.h"

enum {
    MOST = 20000,
    SECONDS_TO_LIVE = 120,
};

static usp_provider *providers[MOST], *provider;
static int provider_count, probe_count;
static struct {
    char name[32];
    usp_probe *probe;
} probes[MOST];
static usp_probe *volatile ticking;

static char *next_word(void)
{
    return strtok(NULL, " \n") ?: "";
}

static usp_probe *next_probe(void)
{
    const char *name = next_word();
    for (int i = probe_count; i-- > 0;)
        if (strcmp(probes[i].name, name) == 0)
            return probes[i].probe;
    abort();
}

static int add_provider(void)
{
    const char *name = next_word();
    provider = providers[provider_count++] = usp_provider_new(name, atoi(next_word()));
    return provider ? 0 : -errno;
}

static int use(void)
{
    provider = providers[atoi(next_word())];
    return 0;
}

static int add_probe(void)
{
    const char *name = next_word();
    snprintf(probes[probe_count].name, sizeof probes->name, "%s", name);
    probes[probe_count].probe = usp_probe_new(provider, name, strtok(NULL, "\n"));
    return probes[probe_count++].probe ? 0 : -errno;
}

static int load(void)
{
    return usp_provider_load(provider);
}

static int publish(void)
{
    return usp_provider_publish(provider);
}

static int unload(void)
{
    return usp_provider_unload(provider);
}

static int free_provider(void)
{
    usp_provider_free(provider);
    return 0;
}

static int check(void)
{
    return usp_probe_enabled(next_probe());
}

static int read_gate(void)
{
    return (int)next_probe()->gate->word;
}

/* A word is an integer if it can be, or else a real number, or else a string. */
static int fire(void)
{
    usp_probe *probe = next_probe();
    usp_value values[32];
    usp_value *value = values;
    for (char *word, *end; *(word = next_word()); value++) {
        value->integer = strtoull(word, &end, 0);
        if (*end)
            value->real = strtod(word, &end);
        if (*end)
            value->string = word;
    }
    usp_probe_fire_values(probe, values);
    return 0;
}

/* For a probe with the signature EVERY_TYPE of probe_tools.py. */
static int fire_every_type(void)
{
    usp_probe_fire(next_probe(), "tea", -128, 255, -32768, 65535, INT32_MIN, UINT32_MAX, INT64_MIN,
                   UINT64_MAX, true, 1.5f, -2.25);
    return 0;
}

/* Returns the address of three letters that are followed by no terminator, and no memory. */
static int map_edge(void)
{
    char *wanted = (char *)(1 << 30);
    char *page =
        mmap(wanted, 2 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != wanted)
        abort();
    mprotect(page + getpagesize(), getpagesize(), PROT_NONE);
    return (int)(intptr_t)memset(page + getpagesize() - 3, 'x', 3);
}

static void on_tick(int signal)
{
    if (usp_probe_enabled(ticking))
        usp_probe_fire(ticking, signal);
}

/* Fires a probe of one int from a signal handler, whatever the program is doing. */
static int tick(void)
{
    ticking = next_probe();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    return timer_settime(timer, 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL);
}

/* Damages the registry, as a stray write might. */
static int knot(void)
{
    usp_probe *probe = next_probe();
    probe->next = probe;
    return 0;
}

static int close_all(void)
{
    for (int fd = 3; fd < 256; fd++)
        close(fd);
    return 0;
}

static int open_file(void)
{
    return open(next_word(), O_RDWR | O_CREAT, 0600);
}

/* The child takes over, and the parent cleans up and exits. */
static int daemonize(void)
{
    if (fork() == 0) {
        alarm(SECONDS_TO_LIVE);
        return getpid();
    }
    usp_provider_free(provider);
    exit(0);
}

/* The child takes over until it is told to exit. */
static int fork_and_wait(void)
{
    int status;
    if (fork() == 0) {
        alarm(SECONDS_TO_LIVE);
        return getpid();
    }
    wait(&status);
    return status;
}

static void *serve(void *unused);

/* Another thread takes over, and the main one exits. */
static int hand_over(void)
{
    pthread_t thread;
    printf("%d \n", pthread_create(&thread, NULL, serve, NULL));
    pthread_exit(NULL);
}

static int quit(void)
{
    exit(0);
}

static const struct {
    const char *name;
    int (*run)(void);
} commands[] = {
    {"provider", add_provider},
    {"use", use},
    {"probe", add_probe},
    {"load", load},
    {"publish", publish},
    {"unload", unload},
    {"free", free_provider},
    {"check", check},
    {"gate", read_gate},
    {"fire", fire},
    {"fire-every-type", fire_every_type},
    {"edge", map_edge},
    {"tick", tick},
    {"close-all", close_all},
    {"open", open_file},
    {"daemonize", daemonize},
    {"fork", fork_and_wait},
    {"hand-over", hand_over},
    {"exit", quit},
    {"knot", knot},
};

static void *serve(void *unused)
{
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        const char *name = strtok(line, " \n");
        size_t i = 0;
        while (strcmp(commands[i].name, name) != 0)
            if (++i == sizeof commands / sizeof *commands)
                abort();
        int result = commands[i].run();
        printf("%d %s\n", result, result < 0 ? usp_probe_error() : "");
    }
    return unused;
}

int main(void)
{
    alarm(SECONDS_TO_LIVE);
    setvbuf(stdout, NULL, _IOLBF, 0);
    serve(NULL);
    return 0;
}
