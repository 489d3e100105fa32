/* Checks that the probe library leaves a program as it found it. The argument names the check. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compat/libstapsdt.h"
#include "probe_strain.h"

static void use_provider(unsigned flags)
{
    usp_provider *shop = usp_provider_new("shop", flags);
    usp_probe *sold = usp_probe_new(shop, "sold", "int");
    REQUIRE(!usp_probe_new(shop, "bad", "int int") && *usp_probe_error());
    REQUIRE(usp_provider_load(shop) == 0);
    ring(sold);
    errno = EDOM;
    REQUIRE(!usp_probe_enabled(sold) && is_published(sold));
    set_semaphore(sold, 1);
    REQUIRE(usp_probe_is_enabled(sold));
    usp_probe_fire(sold, 1);
    usp_probe_fire_values(sold, &(usp_value){1});
    REQUIRE(errno == EDOM);
    REQUIRE(is_published(usp_probe_new(shop, "late", "")));
    REQUIRE(usp_provider_unload(shop) == 0 && usp_provider_publish(shop) == 0);
    usp_provider_free(shop);
}

static void use_everything(void)
{
    for (unsigned flags = 0; flags <= (USP_LAZY | USP_FILE); flags++)
        use_provider(flags);
    SDTProvider_t *old = providerInit("old");
    REQUIRE(providerUseMemfd(old, memfd_disabled));
    SDTProbe_t *probe = providerAddProbe(old, "probe", 0);
    REQUIRE(providerLoad(old) == 0 && !probeIsEnabled(probe));
    probeFire(probe);
    REQUIRE(providerUnload(old) == 0);
    providerDestroy(old);
}

static void *use_while_cancelled(void *survived)
{
    pthread_cancel(pthread_self());
    use_everything();
    *(bool *)survived = true;
    pthread_testcancel();
    return NULL;
}

static void cancel(void)
{
    bool survived = false;
    void *result;
    pthread_t thread;
    pthread_create(&thread, NULL, use_while_cancelled, &survived);
    pthread_join(thread, &result);
    REQUIRE(survived && result == PTHREAD_CANCELED);
}

/* Prints nothing itself, so that strace shows the library's calls alone between the marks. */
static void marked(void (*work)(void))
{
    REQUIRE(access("BEGIN", F_OK) != 0);
    work();
    REQUIRE(access("END", F_OK) != 0);
}

static void be_lazy(void)
{
    usp_provider *shop = usp_provider_new("shop", USP_LAZY);
    for (int i = 0; i < 500; i++) {
        char name[16];
        snprintf(name, sizeof name, "probe%d", i);
        usp_probe *probe = usp_probe_new(shop, name, "int");
        REQUIRE(usp_provider_load(shop) == 0 && !usp_probe_enabled(probe));
        usp_probe_fire(probe, i);
    }
    usp_provider_free(shop);
}

/* A failed publication in a check must not leave its errno behind either. */
static void fail_in_check(void)
{
    usp_provider *shop = usp_provider_new("shop", USP_LAZY);
    usp_probe *sold = usp_probe_new(shop, "sold", "");
    usp_provider_load(shop);
    int last = -1;
    for (int fd; (fd = dup(0)) >= 0;)
        last = fd;
    set_semaphore(sold, 1);
    errno = EDOM;
    REQUIRE(!usp_probe_enabled(sold) && errno == EDOM && shop->error == EMFILE);

    /* The doorbell is still held down, so a later check tries again. */
    close(last);
    long checks = 0;
    for (; !is_published(sold) && checks < 1000000; checks++)
        usp_probe_enabled(sold);
    REQUIRE(is_published(sold) && checks > 1000 && shop->error == 0);
}

/* Each child lists its descriptors. */
static void spawn(void)
{
    char *command[] = {"/bin/ls", "-l", "/proc/self/fd/", NULL};
    usp_probe *probe = NULL;
    for (unsigned flags = 0; flags <= USP_FILE; flags += USP_FILE) {
        usp_provider *provider = usp_provider_new(flags ? "disk" : "memory", flags);
        probe = usp_probe_new(provider, "probe", "");
        REQUIRE(usp_provider_load(provider) == 0);
    }
    pid_t child;
    int status;
    REQUIRE(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    REQUIRE(wait(&status) == child && status == 0);
    if ((child = vfork()) == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        execv(command[0], command);
        _exit(1);
    }
    REQUIRE(wait(&status) == child && status == 0);
    set_semaphore(probe, 1);
    REQUIRE(usp_probe_enabled(probe));
}

static void closed_streams(void)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    usp_provider *shop = usp_provider_new("shop", 0);
    REQUIRE(usp_probe_new(shop, "sold", "") && usp_provider_load(shop) == 0);
    REQUIRE(fcntl(STDIN_FILENO, F_GETFD) < 0 && fcntl(STDOUT_FILENO, F_GETFD) < 0);
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    alarm(60);
    if (strcmp(what, "cancel") == 0)
        cancel();
    else if (strcmp(what, "everything") == 0)
        marked(use_everything);
    else if (strcmp(what, "lazy") == 0)
        marked(be_lazy);
    else if (strcmp(what, "fail-in-check") == 0)
        fail_in_check();
    else if (strcmp(what, "spawn") == 0)
        spawn();
    else if (strcmp(what, "closed-streams") == 0)
        closed_streams();
    else
        return 2;
    return 0;
}
