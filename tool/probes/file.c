#include "probes/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "probes/dof.h"
#include "probes/mach_o.h"
#include "probes/notes.h"

bool probes_of_file(const char *path, GPtrArray *listing, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL(error, errno, "cannot open %s: %s", path, g_strerror(errno));
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);
    struct cursor bytes =
        file ? cursor_of(g_mapped_file_get_contents(file), g_mapped_file_get_length(file))
             : NO_BYTES;
    bool done = is_dof(bytes)      ? probes_read_dof(bytes, path, listing, error)
                : is_mach_o(bytes) ? probes_read_mach_o(bytes, path, listing, error)
                                   : probes_read_notes(fd, path, listing, error);
    close(fd);
    return done;
}
