/*
 * The program is linked with --wrap=openat and --wrap=ioctl, so everything above those is the real
 * library. With DOF_FOLDER set, each image is also saved there.
 */
#include "kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "fasttrap.h"
#include "strict_dof.h"

enum {
    IMAGES_MAX = 64
};

struct probe {
    struct probe *next;
    struct image *image; /* NULL once that has been removed */
    char *description, *types;
    unsigned count;
    uint8_t *recorded[2], *traps[2]; /* the probe's, then the is-enabled site's */
    uint8_t replaced[2][4];
};

/* One whose last image has gone is retired. Its probes stay enabled until dtrace stops. */
struct provider {
    struct provider *next;
    char *name;
    unsigned images;
    struct probe *probes;
};

struct image {
    uint8_t *address, *copy;
    char module[64];
    int generation;
    bool processed;
};

struct kernel kernel;
_Thread_local struct hit last_hit;

static struct image *images[IMAGES_MAX];
static struct provider *providers;
static _Atomic unsigned live_providers;
static bool deferring = true;
static const char *enabling;
static int device = -1;

extern uint8_t __executable_start[], etext[];
static struct probe **trapped; /* by address in the text */

static void patch(uint8_t *address, const uint8_t *bytes)
{
    memcpy(address, bytes, sizeof trap_instruction);
    __builtin___clear_cache((char *)address, (char *)address + sizeof trap_instruction);
}

static void enable(struct probe *probe)
{
    for (int kind = 0; kind < 2; kind++) {
        uint8_t *trap = probe->traps[kind] = trap_address(probe->recorded[kind], kind);
        memcpy(probe->replaced[kind], trap, sizeof trap_instruction);
        trapped[trap - __executable_start] = probe;
        patch(trap, trap_instruction);
    }
}

static void disable(struct probe *probe)
{
    for (int kind = 0; kind < 2 && probe->traps[kind]; kind++) {
        patch(probe->traps[kind], probe->replaced[kind]);
        probe->traps[kind] = NULL;
    }
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    uint8_t *trap = trap_that_was_hit(context);
    struct probe *probe = trapped[trap - __executable_start];
    CHECK(probe && live_providers > 0); /* or the kernel would not know the trap for its own */
    if (trap == probe->traps[1]) {
        trap_answer_enabled(context);
    } else {
        last_hit = (struct hit){probe->description};
        for (unsigned i = 0; i < probe->count; i++)
            last_hit.arguments[i] = trap_argument(context, i);
        kernel.hits++;
    }
    trap_resume_at(context, trap + sizeof trap_instruction);
}

static struct provider *find_provider(const char *name)
{
    struct provider *provider = providers;
    while (provider && (!provider->images || strcmp(provider->name, name) != 0))
        provider = provider->next;
    return provider;
}

static struct image *current_image;
static struct provider *current_provider;

static void create_provider(const char *name)
{
    current_provider = find_provider(name);
    if (!current_provider) {
        current_provider = malloc(sizeof *current_provider);
        *current_provider = (struct provider){providers, strdup(name)};
        providers = current_provider;
        live_providers++;
    }
    current_provider->images++;
}

static void create_probe(const struct dof_probe *found)
{
    struct probe *probe = calloc(1, sizeof *probe);
    CHECK(asprintf(&probe->description, "%s:%s:%s:%s", found->provider, current_image->module,
                   found->function, found->name) > 0);
    char types[32 * 129] = "", *end = types;
    for (const char *type = found->types; probe->count < found->count; probe->count++) {
        end = stpcpy(stpcpy(end, type), ";");
        type += strlen(type) + 1;
    }
    probe->types = strdup(types);
    probe->image = current_image;
    for (int kind = 0; kind < 2; kind++) {
        probe->recorded[kind] = current_image->address + (kind ? found->enabled : found->fire);
        CHECK(probe->recorded[kind] > __executable_start && probe->recorded[kind] < etext);
        trap_address(probe->recorded[kind], kind); /* no older probe has a trap there */
    }
    probe->next = current_provider->probes;
    current_provider->probes = probe;
    if (enabling && fnmatch(enabling, probe->description, 0) == 0)
        enable(probe);
}

static void release_provider(const char *name)
{
    struct provider *provider = find_provider(name);
    for (struct probe *probe = provider->probes; probe; probe = probe->next)
        if (probe->image == current_image)
            probe->image = NULL;
    if (--provider->images == 0)
        live_providers--;
}

static void ignore_provider(const char *name)
{
    (void)name;
}

static void ignore_probe(const struct dof_probe *probe)
{
    (void)probe;
}

/* Frees retired providers, and checks that no live probe has lost its image. */
static void sweep(void)
{
    for (struct provider **link = &providers, *provider; (provider = *link);) {
        for (struct probe *probe = provider->probes; probe; probe = probe->next)
            CHECK(probe->image || !provider->images);
        if (provider->images || enabling) {
            link = &provider->next;
            continue;
        }
        for (struct probe *probe = provider->probes, *next; probe; probe = next) {
            next = probe->next;
            free(probe->description), free(probe->types), free(probe);
        }
        *link = provider->next;
        free(provider->name), free(provider);
    }
}

/* Until dtrace runs the kernel holds only addresses, so the images must not have changed. */
static void process_images(void)
{
    deferring = false;
    for (unsigned i = 0; i < kernel.images; i++) {
        current_image = images[i];
        if (current_image->processed)
            continue;
        CHECK(!memcmp(current_image->address, current_image->copy, dof_size(current_image->copy)));
        current_image->processed = true;
        dof_read(current_image->copy, create_provider, create_probe);
    }
    sweep();
}

static void save(const uint8_t *image)
{
    const char *folder = getenv("DOF_FOLDER");
    if (!folder)
        return;
    char path[4096];
    snprintf(path, sizeof path, "%s/%u.dof", folder, kernel.adds);
    FILE *file = fopen(path, "w");
    CHECK(file && fwrite(image, dof_size(image), 1, file) == 1 && fclose(file) == 0);
}

static int add_image(uint8_t *request)
{
    static int next_generation;
    uint64_t *count = (uint64_t *)request, *base = count + 9, *dof = count + 10;
    if (kernel.add_error)
        return kernel.add_error;
    CHECK(*count == 1 && *base == *dof && memchr(request + 8, '\0', 64));
    CHECK(kernel.images + kernel.foreign_images < IMAGES_MAX);
    for (unsigned i = 0; i < kernel.images; i++)
        CHECK(images[i]->address != (uint8_t *)*base);

    struct image *image = calloc(1, sizeof *image);
    image->address = (uint8_t *)*base;
    size_t size = dof_size(image->address);
    image->copy = memcpy(malloc(size), image->address, size);
    memcpy(image->module, request + 8, sizeof image->module);
    dof_read(image->copy, ignore_provider, ignore_probe);
    save(image->copy);

    /* A deferred image is numbered after the last one, so numbers come round again. */
    if (deferring)
        next_generation = kernel.images ? images[kernel.images - 1]->generation + 1 : 1;
    *dof = image->generation = next_generation++;
    images[kernel.images++] = image;
    kernel.adds++;
    if (!deferring)
        process_images();
    return 0;
}

static int remove_image(int generation)
{
    unsigned i = 0;
    while (i < kernel.images && images[i]->generation != generation)
        i++;
    CHECK(i < kernel.images);
    current_image = images[i];
    if (current_image->processed)
        dof_read(current_image->copy, release_provider, ignore_probe);
    memmove(&images[i], &images[i + 1], (--kernel.images - i) * sizeof *images);
    free(current_image->copy);
    free(current_image);
    return 0;
}

int __real_openat(int folder, const char *path, int flags, mode_t mode);
int __wrap_openat(int folder, const char *path, int flags, mode_t mode);
int __wrap_ioctl(int fd, unsigned long request, uintptr_t argument);

int __wrap_openat(int folder, const char *path, int flags, mode_t mode)
{
    if (strcmp(path, "/dev/dtracehelper") != 0)
        return __real_openat(folder, path, flags, mode);
    CHECK(flags == (O_RDWR | O_CLOEXEC));
    CHECK(device < 0 || fcntl(device, F_GETFD) < 0); /* the last one was closed */
    kernel.opens++;
    errno = kernel.open_error;
    return device = errno ? -1 : __real_openat(folder, "/dev/null", flags, 0);
}

int __wrap_ioctl(int fd, unsigned long request, uintptr_t argument)
{
    CHECK(fd == device && (request == 0x80086804 || request == 0x20006802));
    errno = request == 0x80086804 ? add_image(*(uint8_t **)argument) : remove_image(argument);
    return errno ? -1 : 0;
}

void dtrace_start(const char *pattern)
{
    CHECK(!enabling);
    process_images();
    enabling = pattern;
    for (struct provider *provider = providers; provider; provider = provider->next)
        for (struct probe *probe = provider->probes; probe; probe = probe->next)
            if (fnmatch(pattern, probe->description, 0) == 0)
                enable(probe);
}

void dtrace_stop(void)
{
    enabling = NULL;
    for (struct provider *provider = providers; provider; provider = provider->next)
        for (struct probe *probe = provider->probes; probe; probe = probe->next)
            disable(probe);
    sweep();
}

static unsigned list(const char *pattern, const struct probe **first)
{
    process_images();
    unsigned count = 0;
    for (struct provider *provider = providers; provider; provider = provider->next)
        for (struct probe *probe = provider->probes; provider->images && probe; probe = probe->next)
            if (fnmatch(pattern, probe->description, 0) == 0 && count++ == 0)
                *first = probe;
    return count;
}

unsigned dtrace_count(const char *pattern)
{
    const struct probe *first;
    return list(pattern, &first);
}

const char *dtrace_types(const char *pattern)
{
    const struct probe *first;
    CHECK(list(pattern, &first) > 0);
    return first->types;
}

__attribute__((constructor)) static void boot(void)
{
    size_t text_size = etext - __executable_start;
    trapped = calloc(text_size, sizeof *trapped);
    CHECK(mprotect(__executable_start, text_size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    pthread_atfork(NULL, NULL, dtrace_stop); /* a child has its parent's images, and no traps */
    alarm(100);
}
