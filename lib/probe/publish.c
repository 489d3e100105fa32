/* Loading, and the doorbell through which lazy providers learn that they are wanted.
 *
 * Publishing costs a file, a mapping and a descriptor, which a short-lived process should not pay
 * for probes that nobody will use. Nor may the library keep a thread or a signal handler to listen
 * for requests. So the checks that the program makes anyway do the listening: every waiting probe
 * has the same gate, the doorbell, which is also the semaphore of a static probe in the library.
 * A tracer that attaches to that probe raises it, `unspool probes --publish` writes to it, and the
 * next check of any waiting probe publishes them all.
 *
 * That check may be in a signal handler, so it never waits for the lock. If the lock is taken, the
 * doorbell is still ringing at the next check.
 */
#include "probe/publish.h"

#include <errno.h>
#include <string.h>

#include "probe/backend.h"
#include "probe/message.h"
#include "probe/recording.h"
#include "sys/environment.h"
#include "sys/manners.h"

/* A tracer holds the doorbell down, and a publication that fails must not slow every check. */
enum {
    CHECKS_BETWEEN_ATTEMPTS = 1 << 16
};

static union usp_gate closed_gate;

void usp_probe_disconnect(struct usp_probe *probe)
{
    usp_probe_connect(probe, NULL, &closed_gate);
}

static void wait_at_doorbell(struct usp_provider *provider, struct usp_probe *first)
{
    provider->state = USP_WAITING;
    for (struct usp_probe *probe = first; probe; probe = probe->next)
        if (!probe->site)
            usp_probe_connect(probe, NULL, &usp_doorbell);
    usp_recording_offer(first);
}

static int publish(struct usp_provider *provider, struct usp_probe *first, bool in_check)
{
    provider->state = USP_PUBLISHED;
    int error = first ? usp_backend_publish(provider, first, in_check) : 0;
    /* The back end may have let another thread in, to unload the provider. */
    if (error && provider->state != USP_UNLOADED)
        wait_at_doorbell(provider, provider->probes);
    else if (provider->state == USP_PUBLISHED)
        usp_recording_offer(first);
    if (error || provider->state == USP_PUBLISHED)
        provider->error = -error;
    return error;
}

void usp_probe_follow_provider(struct usp_probe *probe)
{
    if (probe->provider->state == USP_PUBLISHED)
        publish(probe->provider, probe, false);
    else if (probe->provider->state == USP_WAITING)
        wait_at_doorbell(probe->provider, probe);
}

void usp_provider_withdraw(struct usp_provider *provider)
{
    provider->state = USP_UNLOADED;
    provider->error = 0;
    for (struct usp_probe *probe = provider->probes; probe; probe = probe->next)
        usp_probe_disconnect(probe);
    usp_backend_withdraw(provider);
}

void usp_doorbell_answer(union usp_gate *gate)
{
    static _Atomic int checks_to_skip;
    if (!USP_LOAD(gate->request)) {
        if (gate != &usp_doorbell || !USP_LOAD(gate->semaphore))
            return;
        if (checks_to_skip > 0 && checks_to_skip-- > 0)
            return;
    }
    if (!usp_lock_try(&usp_registry.lock))
        return;
    USP_STORE(gate->request, 0);
    USP_STORE(usp_doorbell.request, 0);
    checks_to_skip = 0;
    for (struct usp_provider *each = usp_registry.providers; each; each = each->next)
        if (each->state != USP_UNLOADED && publish(each, each->probes, true) != 0)
            checks_to_skip = CHECKS_BETWEEN_ATTEMPTS;
    USP_STORE(usp_registry.answers, usp_registry.answers + 1);
    usp_lock_release(&usp_registry.lock);
    usp_backend_fire_doorbell();
}

/* UNSPOOL_PUBLISH is 1, or a list of providers in which a final '*' matches anything. */
static bool environment_asks_for(const char *name)
{
    const char *list = usp_sys_getenv("UNSPOOL_PUBLISH");
    if (list && strcmp(list, "1") == 0)
        return true;
    while (list && *(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        bool is_prefix = list[length - 1] == '*';
        if (strncmp(list, name, length - is_prefix) == 0 && (is_prefix || !name[length]))
            return true;
        list += length;
    }
    return false;
}

static int no_provider(void)
{
    return usp_probe_fail(EINVAL, "the provider is NULL");
}

static int load(struct usp_provider *provider, bool now)
{
    USP_KEEP_ERRNO;
    if (!provider)
        return no_provider();
    int error = 0;
    usp_lock_take(&usp_registry.lock);
    if (now || !(provider->flags & USP_LAZY) || provider->state == USP_PUBLISHED ||
        provider->error || environment_asks_for(provider->name))
        error = publish(provider, provider->probes, false);
    else if (provider->state == USP_UNLOADED)
        wait_at_doorbell(provider, provider->probes);
    usp_lock_release(&usp_registry.lock);
    if (error)
        usp_probe_fail(-error, "cannot publish provider \"%s\", so its probes are off: %s%s",
                       provider->name, strerror(-error),
                       error == -EMFILE ? "; raise `ulimit -n`" : "");
    return error;
}

int usp_provider_load(usp_provider *provider)
{
    return load(provider, false);
}

int usp_provider_publish(usp_provider *provider)
{
    return load(provider, true);
}

int usp_provider_unload(usp_provider *provider)
{
    USP_KEEP_ERRNO;
    if (!provider)
        return no_provider();
    usp_lock_take(&usp_registry.lock);
    usp_provider_withdraw(provider);
    usp_lock_release(&usp_registry.lock);
    return 0;
}
