#include "base/descriptors.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/error.h"

enum {
    RESERVED = 32,
    LEAST_LIMIT = 32,
};

static struct rlimit get_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return files;
}

void descriptors_raise_limit(void)
{
    rlim_t most = get_limit().rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
}

bool descriptors_check_limit(GError **error)
{
    return get_limit().rlim_max >= LEAST_LIMIT ||
           FAIL(error, EMFILE, "too few files may be open; raise `ulimit -n` to %d or more",
                LEAST_LIMIT);
}

/* The kernel gives out the lowest that is free. */
bool descriptor_is_spare(int fd)
{
    return (rlim_t)fd + RESERVED < get_limit().rlim_max;
}
