/* What stands in for the rest of this folder where clang or libbpf was missing. */
#include <errno.h>

#include "base/error.h"
#include "capture/engine.h"

struct engine *bpf_engine_open(const struct capture_plan *plan G_GNUC_UNUSED, GError **error)
{
    error_set(error, ENOSYS, "the bpf engine needs a build with clang and libbpf");
    return NULL;
}

struct engine *bpf_engine_open_assisted(const struct capture_plan *plan, GError **error)
{
    return bpf_engine_open(plan, error);
}
