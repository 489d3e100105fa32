#include "trace/output.h"

#include <errno.h>

#include "sys/storage.h"
#include "sys/thread.h"

static int write_to_file(void *context, const void *bytes, size_t size)
{
    const struct output *output = context;
    if (!usp_sys_is_file(output->fd, output->file))
        return -EBADF;
    return usp_sys_append(output->fd, bytes, size);
}

int usp_output_open(struct output *output, const char *path)
{
    output->fd = path ? usp_sys_create_exclusive(path) : -EINVAL;
    if (output->fd < 0)
        return output->fd;
    usp_sys_identify(output->fd, &output->file);
    usp_fxt_writer_init(&output->writer, write_to_file, output);
    char name[64];
    usp_sys_process_name(name, sizeof name);
    usp_fxt_name_process(&output->writer, usp_sys_pid(), name);
    return 0;
}

void usp_output_close(struct output *output)
{
    usp_sys_close_if_file(output->fd, output->file);
}
