/* Defines providers and probes, and frees them.
 *
 * There is one provider and one probe of each name because tracers expect one semaphore for each,
 * and so that separately compiled files can all define the provider that they use.
 */
#include "probe/define.h"

#include <errno.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "probe/backend.h"
#include "probe/message.h"
#include "probe/publish.h"
#include "probe/recording.h"
#include "sys/manners.h"

#define ALL_FLAGS (USP_LAZY | USP_FILE | USP_WIDE | USP_SHORT_SITES)

enum {
    SMALLEST_BLOCK = 512,
    LARGEST_BLOCK = 32768,
};

/* Probes and signatures live as long as their provider, so they are cut from its blocks. */
struct usp_block {
    struct usp_block *previous;
    size_t size;
    size_t used;
    char bytes[];
};

__attribute__((used)) struct usp_registry usp_registry = {.doorbell = &usp_doorbell};

static struct usp_names provider_names;

static void before_fork(void)
{
    usp_lock_take(&usp_registry.lock);
}

static void in_parent(void)
{
    usp_backend_forked(false);
    usp_lock_release(&usp_registry.lock);
}

static void in_child(void)
{
    usp_backend_forked(true);
    usp_registry.lock = (struct usp_lock){0};
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

static void *allocate(struct usp_provider *provider, size_t size)
{
    size = (size + alignof(void *) - 1) & -alignof(void *);
    struct usp_block *block = provider->memory;
    if (!block || block->size - block->used < size) {
        size_t usual = block ? block->size * 2 : SMALLEST_BLOCK;
        usual = usual < LARGEST_BLOCK ? usual : LARGEST_BLOCK;
        size_t room = size > usual ? size : usual;
        if (!(block = malloc(sizeof *block + room)))
            return NULL;
        *block = (struct usp_block){provider->memory, room};
        provider->memory = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

static void *out_of_memory(const char *what, const char *name)
{
    usp_probe_fail(ENOMEM, "out of memory for %s \"%s\"", what, name);
    return NULL;
}

static bool check_name(const char *what, const char *name, size_t longest)
{
    if (!name || !*name)
        return !usp_probe_fail(EINVAL, "a %s needs a name", what);
    size_t length = usp_is(USP_LETTER, name[0]);
    while (length && usp_is(USP_NAME_CHARACTER, name[length]))
        length++;
    if (name[length])
        return !usp_probe_fail(EINVAL,
                               "%s name \"%.64s\" has an illegal character at column %zu; use a "
                               "letter or '_', then letters, digits, '_', '-' and '.'",
                               what, name, length + 1);
    if (length > longest)
        return !usp_probe_fail(ENAMETOOLONG, "%s name \"%.32s...\" is longer than %zu bytes", what,
                               name, longest);
    return true;
}

static struct usp_provider *add_provider(const struct usp_key *name, unsigned flags)
{
    struct usp_provider *provider = calloc(1, sizeof *provider + name->length + 1);
    if (!provider || !usp_names_reserve(&provider_names)) {
        free(provider);
        return out_of_memory("provider", name->text);
    }
    provider->name = memcpy(provider->name_storage, name->text, name->length + 1);
    provider->flags = flags;
    provider->end = &provider->probes;
    provider->link = &usp_registry.providers;
    provider->next = usp_registry.providers;
    if (provider->next)
        provider->next->link = &provider->next;
    usp_names_add(&provider_names, provider->name_storage, name->hash);
    USP_STORE(usp_registry.providers, provider);
    return provider;
}

static void remove_provider(struct usp_provider *provider)
{
    usp_provider_withdraw(provider);
    usp_names_remove(&provider_names, provider->name);
    USP_STORE(*provider->link, provider->next);
    if (provider->next)
        provider->next->link = provider->link;
    __atomic_add_fetch(&usp_registry.removals, 1, __ATOMIC_SEQ_CST);
    usp_backend_release(provider);

    for (struct usp_block *block = provider->memory, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    usp_names_clear(&provider->probe_names);
    usp_names_clear(&provider->signatures);
    free(provider);
}

usp_provider *usp_provider_new(const char *name, unsigned flags)
{
    if (!check_name("provider", name, usp_backend_provider_name_max))
        return NULL;
    if (flags & ~ALL_FLAGS) {
        usp_probe_fail(EINVAL, "provider \"%s\" has unknown flags %#x", name, flags & ~ALL_FLAGS);
        return NULL;
    }
    int errno_before = errno;
    struct usp_key key = usp_key_of(name);
    usp_lock_take(&usp_registry.lock);
    char *known = usp_names_find(&provider_names, &key);
    struct usp_provider *provider =
        known ? USP_NAMED(known, struct usp_provider, name_storage) : add_provider(&key, flags);
    if (provider) {
        provider->references++;
        provider->flags = ((provider->flags | flags) & ~USP_LAZY) | (provider->flags & flags);
        errno = errno_before;
    }
    usp_lock_release(&usp_registry.lock);
    return provider;
}

void usp_provider_free(usp_provider *provider)
{
    if (!provider)
        return;
    USP_KEEP_ERRNO;
    usp_lock_take(&usp_registry.lock);
    if (--provider->references == 0)
        remove_provider(provider);
    usp_lock_release(&usp_registry.lock);
}

static void fill_signature(struct usp_signature *signature, const struct usp_parameters *parameters,
                           const struct usp_key *text)
{
    *signature = (struct usp_signature){parameters->count, usp_recording_passage(parameters)};
    memcpy(signature->text, text->text, text->length + 1);
    for (unsigned i = 0; i < parameters->count; i++) {
        signature->types[i] = parameters->types[i];
        if (i < USP_FXT_MAX_ARGS && parameters->names[i].length && text->length <= UINT16_MAX) {
            signature->names[i].start = parameters->names[i].start - text->text;
            signature->names[i].length = parameters->names[i].length;
        }
    }
}

static const struct usp_signature *signature_for(struct usp_provider *provider, const char *probe,
                                                 const struct usp_key *text)
{
    char *known = usp_names_find(&provider->signatures, text);
    if (known)
        return USP_NAMED(known, struct usp_signature, text);

    struct usp_parameters parameters;
    unsigned most = provider->flags & USP_WIDE ? USP_ARGUMENTS_MAX : USP_ARGUMENTS_PORTABLE;
    int error = usp_signature_parse(text->text, most, &parameters);
    if (error == -E2BIG)
        usp_probe_fail(E2BIG, "probe \"%.64s\" has more than %u arguments", probe, most);
    else if (error)
        usp_probe_fail(EINVAL, "signature of probe \"%.64s\", column %zu (at \"%.24s\"): %s", probe,
                       parameters.column, text->text + parameters.column - 1, parameters.problem);
    if (error)
        return NULL;

    struct usp_signature *signature = allocate(provider, sizeof *signature + text->length + 1);
    if (!signature || !usp_names_reserve(&provider->signatures))
        return out_of_memory("probe", probe);
    fill_signature(signature, &parameters, text);
    usp_names_add(&provider->signatures, signature->text, text->hash);
    return signature;
}

static struct usp_probe *redefine(struct usp_probe *probe, const struct usp_signature *signature)
{
    if (probe->signature->count == signature->count &&
        memcmp(probe->signature->types, signature->types, signature->count) == 0)
        return probe;
    usp_probe_fail(EEXIST, "probe \"%.64s\" is already defined as (%.72s), so it cannot be (%.72s)",
                   probe->name, probe->signature->text, signature->text);
    return NULL;
}

static struct usp_probe *add_probe(struct usp_provider *provider, const struct usp_key *name,
                                   const struct usp_signature *signature)
{
    char *known = usp_names_find(&provider->probe_names, name);
    if (known)
        return redefine(USP_NAMED(known, struct usp_probe, name), signature);

    struct usp_probe *probe = allocate(provider, offsetof(usp_probe, name) + name->length + 1);
    if (!probe || !usp_names_reserve(&provider->probe_names))
        return out_of_memory("probe", name->text);
    *probe = (struct usp_probe){.signature = signature, .provider = provider};
    memcpy(probe->name, name->text, name->length + 1);
    usp_probe_disconnect(probe);
    usp_names_add(&provider->probe_names, probe->name, name->hash);
    USP_STORE(*provider->end, probe);
    provider->end = &probe->next;
    usp_probe_follow_provider(probe);
    return probe;
}

usp_probe *usp_probe_define(usp_provider *provider, const char *name, const char *signature)
{
    int errno_before = errno;
    struct usp_key key = usp_key_of(name), text = usp_key_of(signature ? signature : "");
    usp_lock_take(&usp_registry.lock);
    const struct usp_signature *parsed = signature_for(provider, name, &text);
    struct usp_probe *probe = parsed ? add_probe(provider, &key, parsed) : NULL;
    usp_lock_release(&usp_registry.lock);
    if (probe)
        errno = errno_before;
    return probe;
}

usp_probe *usp_probe_new(usp_provider *provider, const char *name, const char *signature)
{
    if (!check_name("probe", name, usp_backend_probe_name_max))
        return NULL;
    if (!provider) {
        usp_probe_fail(EINVAL, "the provider of probe \"%s\" is NULL", name);
        return NULL;
    }
    return usp_probe_define(provider, name, signature);
}
