#include "capture/bpf_programs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

enum {
    FIRST_REACH = 128 << 10,
    REACH_GROWTH = 4,
};

/* Asked first, since libbpf would take milliseconds to find out. */
static bool is_privileged(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    uint64_t held = sets[0].effective | (uint64_t)sets[1].effective << 32;
    return (held >> CAP_SYS_ADMIN & 1) || (held >> CAP_BPF & held >> CAP_PERFMON & 1);
}

static int log_if_asked(enum libbpf_print_level level, const char *format, va_list arguments)
    G_GNUC_PRINTF(2, 0);

static int log_if_asked(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && g_getenv("UNSPOOL_BPF_LOG") ? vfprintf(stderr, format, arguments)
                                                               : 0;
}

static bool explain_failure(const struct bpf_request *request, int failure, GError **error)
{
    if (failure == EPERM || failure == ENOSYS)
        return FAIL(error, failure,
                    "%s needs bpf(), which a container or a security policy refuses here",
                    request->user);
    if (access(KERNEL_TYPES, R_OK) != 0)
        return FAIL(error, failure, "%s needs " KERNEL_TYPES " (CONFIG_DEBUG_INFO_BTF)",
                    request->user);
    return FAIL(error, failure,
                "%s was refused by this kernel (%s); UNSPOOL_BPF_LOG=1 shows the reason",
                request->user, g_strerror(failure));
}

void *bpf_programs_map(const struct bpf_programs *programs, const char *name)
{
    void *page = mmap(NULL, COPY_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED,
                      bpf_programs_fd(programs, name), 0);
    return page == MAP_FAILED ? NULL : page;
}

static bool open_shared_memory(struct bpf_programs *programs, const struct bpf_request *request)
{
    struct stat namespace;
    programs->controls = bpf_programs_map(programs, "controls");
    if (!programs->controls || stat("/proc/self/ns/pid", &namespace) != 0)
        return false;
    *programs->controls = (struct copy_controls){namespace.st_ino, .reach = FIRST_REACH};
    return bpf_ring_open(&programs->ring, bpf_programs_fd(programs, "ring"), request->ring_size);
}

static bool load(struct bpf_programs *programs, const struct bpf_request *request)
{
    libbpf_set_print(log_if_asked);
    programs->object =
        bpf_object__open_mem(request->object->start, request->object->end - request->object->start,
                             &(struct bpf_object_open_opts){sizeof(struct bpf_object_open_opts),
                                                            .object_name = "unspool"});
    if (!programs->object)
        return false;
    for (const char *const *name = request->skipped; name && *name; name++)
        bpf_program__set_autoload(bpf_object__find_program_by_name(programs->object, *name), false);
    for (struct bpf_program *program = NULL;
         request->attach_type && (program = bpf_object__next_program(programs->object, program));)
        bpf_program__set_expected_attach_type(program, request->attach_type);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(programs->object, "ring"),
                             request->ring_size);
    return bpf_object__load(programs->object) == 0 && open_shared_memory(programs, request);
}

bool bpf_programs_load(struct bpf_programs *programs, const struct bpf_request *request,
                       GError **error)
{
    *programs = (struct bpf_programs){0};
    if (!is_privileged())
        return FAIL(error, EPERM, "%s needs root, or CAP_BPF and CAP_PERFMON", request->user);
    if (load(programs, request))
        return true;
    int failure = errno;
    bpf_programs_unload(programs);
    return explain_failure(request, failure, error);
}

void bpf_programs_unload(struct bpf_programs *programs)
{
    bpf_ring_close(&programs->ring);
    if (programs->controls)
        munmap(programs->controls, COPY_PAGE);
    bpf_object__close(programs->object);
}

int bpf_programs_fd(const struct bpf_programs *programs, const char *name)
{
    const struct bpf_program *program = bpf_object__find_program_by_name(programs->object, name);
    return program ? bpf_program__fd(program)
                   : bpf_object__find_map_fd_by_name(programs->object, name);
}

bool bpf_programs_reach_further(struct bpf_programs *programs, const struct copy_record *copy)
{
    struct copy_controls *controls = programs->controls;
    if (!(copy->flags & COPY_MET_REACH))
        return false;
    if (copy->header.time < programs->reached_further_at)
        return true;
    if (controls->reach >= controls->largest_copy)
        return false;
    controls->reach *= REACH_GROWTH;
    programs->reached_further_at = clock_now();
    return true;
}
