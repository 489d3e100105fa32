/* What stands in for the rest of this folder where clang or libbpf was missing. */
#include <errno.h>

#include "base/error.h"
#include "usdt/static_probes.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct static_probes *static_probes_new(const struct capture_plan *plan, const char *patterns,
                                        bool with_stacks, struct diagnostics *diagnostics,
                                        GError **error)
{
    error_set(error, ENOSYS, STATIC_PROBES_USER " needs a build with clang and libbpf");
    return NULL;
}

/* With nothing to pass to them, these are never called. */

void static_probes_free(struct static_probes *self)
{
}

void static_probes_start(struct static_probes *self)
{
}

void static_probes_add(struct static_probes *self, pid_t pid)
{
}

uint64_t static_probes_run(struct static_probes *self)
{
    return 0;
}

void static_probes_finish(struct static_probes *self)
{
}

uint64_t static_probes_matched(const struct static_probes *self)
{
    return 0;
}

/* NOLINTEND(misc-unused-parameters) */
