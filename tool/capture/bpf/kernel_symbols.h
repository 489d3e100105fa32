/* The running kernel as a module, whose addresses it names itself. */
#pragma once

#include "capture/bpf/records.h"
#include "capture/sink.h"

/* `namer` is the program name_address, of which the module keeps a descriptor of its own. */
struct module *kernel_module_new(int namer);

/* `addresses` has room for MAX_KERNEL_FRAMES. */
struct kernel_stack kernel_stack_of(struct module *kernel, const struct sample_record *sample,
                                    uint64_t *addresses);
