#include "capture/bpf_names.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

G_STATIC_ASSERT((int)COPY_KERNEL_FRAMES <= MAX_KERNEL_FRAMES);

struct kernel_module {
    struct module module;
    int namer;
};

/* The kernel answers "function", "function [module]", or with the address if it has no name. */
static char *name(struct module *module, uint64_t address)
{
    struct name_request request = {address};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &request, .ctx_size_in = sizeof request);
    if (bpf_prog_test_run_opts(((struct kernel_module *)module)->namer, &run) != 0 ||
        !request.name[0] || g_str_has_prefix(request.name, "0x"))
        return NULL;
    /* Clones such as f.cold and f.isra.0 count as f. */
    return g_strndup(request.name, strcspn(request.name + 1, " .") + 1);
}

static void free_module(struct module *module)
{
    close(((struct kernel_module *)module)->namer);
    g_free(module);
}

struct module *kernel_module_new(int namer)
{
    static const struct module_ops ops = {.name = name, .free = free_module};
    struct kernel_module *self = g_new(struct kernel_module, 1);
    module_init(&self->module, &ops, FRAME_KERNEL, "[kernel]");
    self->namer = fcntl(namer, F_DUPFD_CLOEXEC, 0);
    return &self->module;
}

struct kernel_stack kernel_stack_of(struct module *kernel, const struct sample_record *sample,
                                    uint64_t *addresses)
{
    /* One that fills its room has lost its outer frames, so it would not join the user's. */
    size_t depth = sample->kernel_depth < COPY_KERNEL_FRAMES ? sample->kernel_depth : 0;
    for (size_t i = 0; i < depth; i++) {
        bool is_return_address = i > 0 || sample->copy.header.kind != RECORD_TICK;
        addresses[i] = sample->kernel_frames[i] - is_return_address;
    }
    return (struct kernel_stack){kernel, addresses, depth};
}
