/*
 * Where the kernel is loaded is a secret, and recordings are passed around. So this module's
 * "addresses" are serial numbers, and the true ones never leave it.
 */
#include "capture/bpf/kernel_symbols.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

G_STATIC_ASSERT((int)COPY_KERNEL_FRAMES <= MAX_KERNEL_FRAMES);

struct kernel_module {
    struct module module;
    int namer;
    GHashTable *numbers; /* by address; the sampling thread's */
    GMutex lock;
    GArray *addresses; /* by number, which starts at 1; under the lock */
};

static uint64_t number_of(struct kernel_module *self, uint64_t address)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(self->numbers, GSIZE_TO_POINTER(address)));
    if (number)
        return number;
    g_mutex_lock(&self->lock);
    number = g_array_append_val(self->addresses, address)->len;
    g_mutex_unlock(&self->lock);
    g_hash_table_insert(self->numbers, GSIZE_TO_POINTER(address), GUINT_TO_POINTER(number));
    return number;
}

static uint64_t address_of(struct kernel_module *self, uint64_t number)
{
    g_mutex_lock(&self->lock);
    uint64_t address = g_array_index(self->addresses, uint64_t, number - 1);
    g_mutex_unlock(&self->lock);
    return address;
}

/* The kernel answers "function", "function [module]", or with the address if it has no name. */
static char *name(struct module *module, uint64_t number)
{
    struct kernel_module *self = (struct kernel_module *)module;
    struct name_request request = {address_of(self, number)};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &request, .ctx_size_in = sizeof request);
    if (bpf_prog_test_run_opts(self->namer, &run) != 0 || !request.name[0] ||
        g_str_has_prefix(request.name, "0x"))
        return NULL;
    /* Clones such as f.cold and f.isra.0 count as f. */
    return g_strndup(request.name, strcspn(request.name + 1, " .") + 1);
}

static void free_module(struct module *module)
{
    struct kernel_module *self = (struct kernel_module *)module;
    close(self->namer);
    g_hash_table_unref(self->numbers);
    g_mutex_clear(&self->lock);
    g_array_unref(self->addresses);
    g_free(self);
}

struct module *kernel_module_new(int namer)
{
    static const struct module_ops ops = {.name = name, .free = free_module};
    struct kernel_module *self = g_new(struct kernel_module, 1);
    module_init(&self->module, &ops, FRAME_KERNEL, "[kernel]");
    self->namer = fcntl(namer, F_DUPFD_CLOEXEC, 0);
    self->numbers = g_hash_table_new(NULL, NULL);
    g_mutex_init(&self->lock);
    self->addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return &self->module;
}

struct kernel_stack kernel_stack_of(struct module *kernel, const struct sample_record *sample,
                                    uint64_t *addresses)
{
    /* One that fills its room has lost its outer frames, so it would not join the user's. */
    size_t depth = sample->kernel_depth < COPY_KERNEL_FRAMES ? sample->kernel_depth : 0;
    for (size_t i = 0; i < depth; i++) {
        bool is_return_address = i > 0 || sample->copy.header.kind != RECORD_TICK;
        addresses[i] =
            number_of((struct kernel_module *)kernel, sample->kernel_frames[i] - is_return_address);
    }
    return (struct kernel_stack){kernel, addresses, depth};
}
