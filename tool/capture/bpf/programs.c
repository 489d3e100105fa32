#include "capture/bpf/programs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/page_size.h"
#include "base/text.h"
#include "capture/bpf/lockup.h"
#include "process/capability.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

enum {
    FIRST_REACH = 128 << 10,
    REACH_GROWTH = 4,
};

/* Asked first, since libbpf would take milliseconds to find out. */
static bool is_privileged(void)
{
    return has_capability(CAP_SYS_ADMIN) ||
           (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

/* Why the kernel's verifier refused a program, if it did. Its errno says nothing. */
static _Thread_local char *verdict;

/* The verifier's log ends with its complaint, and then a line of statistics. */
static void find_verdict(const char *message)
{
    const char *statistics = g_strrstr(message, "\nprocessed ");
    const char *line = statistics ? memrchr(message, '\n', statistics - message) : NULL;
    if (line && !verdict)
        verdict = text_printable(line + 1, statistics - (line + 1));
}

static int take_message(enum libbpf_print_level level, const char *format, va_list arguments)
    G_GNUC_PRINTF(2, 0);

static int take_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_WARN)
        return 0;
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    find_verdict(message);
    return g_getenv("UNSPOOL_BPF_LOG") ? fputs(message, stderr) : 0;
}

static bool explain_failure(const struct bpf_request *request, int failure, GError **error)
{
    g_autofree char *complaint = g_steal_pointer(&verdict);
    if (complaint)
        return FAIL(error, failure,
                    "%s has a program that this kernel's verifier rejects (%s); that is a fault in "
                    "unspool, and UNSPOOL_BPF_LOG=1 prints the details to report",
                    request->user, complaint);
    if (failure == EPERM || failure == EACCES || failure == ENOSYS)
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

static bool runs_in_interrupts(const struct bpf_object *object)
{
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));)
        if (bpf_program__type(each) == BPF_PROG_TYPE_PERF_EVENT)
            return true;
    return false;
}

static bool is_safe(const struct bpf_object *object, const char *user, GError **error)
{
    struct utsname kernel = {0};
    uname(&kernel);
    const char *mended = runs_in_interrupts(object) ? lockup_mended_in(&kernel) : NULL;
    return !mended || FAIL(error, ENOTSUP,
                           "%s needs Linux %s or later: on %s, sampling with BPF can lock up the "
                           "whole machine",
                           user, mended, kernel.release);
}

void *bpf_programs_map(const struct bpf_programs *programs, const char *name)
{
    void *page = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED,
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

static struct bpf_object *open_image(const struct bpf_image *image)
{
    libbpf_set_print(take_message);
    return bpf_object__open_mem(image->start, image->end - image->start,
                                &(struct bpf_object_open_opts){sizeof(struct bpf_object_open_opts),
                                                               .object_name = "unspool"});
}

static bool load(struct bpf_programs *programs, const struct bpf_request *request)
{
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
    programs->object = open_image(request->object);
    if (!programs->object)
        return explain_failure(request, errno, error);
    bool is_loaded = is_safe(programs->object, request->user, error) &&
                     (load(programs, request) || explain_failure(request, errno, error));
    if (!is_loaded)
        bpf_programs_unload(programs);
    return is_loaded;
}

void bpf_programs_unload(struct bpf_programs *programs)
{
    bpf_ring_close(&programs->ring);
    if (programs->controls)
        munmap(programs->controls, page_size());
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
