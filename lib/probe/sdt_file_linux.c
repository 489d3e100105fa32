#include "probe/sdt_file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "sys/environment.h"
#include "sys/image_linux.h"
#include "sys/manners.h"

enum {
    NAMESAKES_CHECKED = 64
};

/* Returns the end, like stpcpy(). snprintf() is not for signal handlers. */
static char *put_number(char *text, uint64_t number)
{
    size_t length = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        length++;
    for (size_t i = length; i-- > 0; number /= 10)
        text[i] = '0' + number % 10;
    text[length] = '\0';
    return text + length;
}

/* Not /proc/self, which would send a debugger to a descriptor of its own. */
static void name_by_descriptor(struct usp_sdt_file *file)
{
    char *end = put_number(stpcpy(file->path, "/proc/"), usp_sys_pid());
    put_number(stpcpy(end, "/fd/"), file->fd);
}

static int create_in(struct usp_sdt_file *file, const char *folder)
{
    if (!folder || folder[0] != '/' || strlen(folder) > sizeof file->path - 64)
        return -ENOENT;
    if (!usp_sys_allows_code(folder))
        return -EACCES;
    uint64_t unique[2];
    usp_sys_unique(unique);
    char *end = put_number(stpcpy(stpcpy(file->path, folder), "/unspool-"), usp_sys_pid());
    stpcpy(put_number(stpcpy(end, "-"), (uint32_t)unique[0]), ".so");
    int fd = usp_sys_open(file->path, O_RDWR | O_CREAT | O_EXCL, 0700);
    /* Children inherit the lock with the descriptor, so it lasts while anyone needs the file. */
    if (fd >= 0)
        usp_sys_try_lock_file(fd, LOCK_SH);
    return fd;
}

static int create_on_disk(struct usp_sdt_file *file)
{
    const char *folders[] = {usp_sys_getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    int fd = -ENOENT;
    for (size_t i = 0; fd < 0 && i < sizeof folders / sizeof *folders; i++)
        fd = create_in(file, folders[i]);
    return fd;
}

/*
 * BCC, and so bpftrace, takes the first descriptor that has the mapping's inode number, whatever
 * its device. Soon after boot that is often /dev/null or a terminal.
 */
static bool has_namesake(int fd)
{
    struct usp_file_id own, other;
    if (usp_sys_identify(fd, &own) != 0)
        return false;
    for (int lower = 0; lower < fd && lower < NAMESAKES_CHECKED; lower++)
        if (usp_sys_identify(lower, &other) == 0 && other.inode == own.inode)
            return true;
    return false;
}

static int create_in_memory(void)
{
    for (int attempt = 0;; attempt++) {
        int fd = usp_sys_memory_file("unspool-probes");
        if (fd < 0 || attempt == NAMESAKES_CHECKED || !has_namesake(fd))
            return fd;
        usp_sys_close(fd);
    }
}

int usp_sdt_file_create(struct usp_sdt_file *file, bool on_disk)
{
    file->on_disk = on_disk;
    file->fd = on_disk ? create_on_disk(file) : create_in_memory();
    if (file->fd < 0)
        return file->fd;
    if (!on_disk)
        name_by_descriptor(file);
    int error = usp_sys_identify(file->fd, &file->id);
    if (error)
        usp_sys_close(file->fd);
    return error;
}

bool usp_sdt_file_is_open(const struct usp_sdt_file *file)
{
    return file->fd >= 0 && usp_sys_is_file(file->fd, file->id);
}

bool usp_sdt_file_is_visible(const struct usp_sdt_file *file)
{
    return file->on_disk ? usp_sys_path_is_file(file->path, file->id) : usp_sdt_file_is_open(file);
}

static void remove_unless_shared(const struct usp_sdt_file *file)
{
    int fd = usp_sys_open(file->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW, 0);
    if (fd < 0)
        return;
    if (usp_sys_is_file(fd, file->id) && usp_sys_try_lock_file(fd, LOCK_EX))
        usp_sys_remove(file->path);
    usp_sys_close(fd);
}

void usp_sdt_file_give_up(struct usp_sdt_file *file)
{
    usp_sys_close_if_file(file->fd, file->id);
    if (file->on_disk)
        remove_unless_shared(file);
    file->fd = -1;
    /* Debuggers pass over a library that has no name. */
    file->path[0] = '\0';
}

void usp_sdt_file_forked(struct usp_sdt_file *file)
{
    if (!file->on_disk && file->fd >= 0)
        name_by_descriptor(file);
}

/*
 * glibc answers a path that it has seen with the library that it has, although the descriptor may
 * be another file by now. Each extra slash makes a path that it has not seen.
 */
static bool load_afresh(struct usp_sdt_file *file, const struct usp_sdt_layout *layout)
{
    for (size_t length = strlen(file->path); length + 1 < sizeof file->path; length++) {
        struct link_map *map;
        void *handle = dlopen(file->path, RTLD_NOW | RTLD_LOCAL);
        if (!handle) {
            dlerror();
            return false;
        }
        if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr &&
            usp_sdt_is_mapped_at(layout, (void *)map->l_addr)) {
            file->handle = handle;
            file->base = (char *)map->l_addr;
            file->loader_name = (char **)&map->l_name;
            return true;
        }
        dlclose(handle);
        memmove(file->path + 1, file->path, length + 1);
    }
    return false;
}

bool usp_sdt_file_load(struct usp_sdt_file *file, const struct usp_sdt_layout *layout)
{
    /* Under another PID namespace's /proc, the path leads to some other process's file. */
    if (!usp_sys_path_is_file(file->path, file->id))
        return false;
    USP_DEFER_CANCELLATION;
    return load_afresh(file, layout);
}

void usp_sdt_file_adopt(struct usp_sdt_file *file, const struct usp_sdt_file *loaded)
{
    file->base = loaded->base;
    file->handle = loaded->handle;
    file->loader_name = loaded->loader_name;
    file->name_of_loaders = *file->loader_name;
    if (file->path[0])
        memcpy(file->path, loaded->path, sizeof file->path);
    *file->loader_name = file->path;
}

int usp_sdt_file_map(struct usp_sdt_file *file, const struct usp_sdt_layout *layout)
{
    /* A mapping keeps its descriptor's lock alive, so it gets a descriptor that has none. */
    int fd = file->on_disk ? usp_sys_open(file->path, O_RDONLY | O_NONBLOCK, 0) : file->fd;
    if (fd < 0)
        return fd;
    void *base = NULL;
    int error = usp_sys_is_file(fd, file->id)
                    ? usp_sys_map(&base, layout->notes, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0)
                    : -EBADF;
    if (!error) {
        void *data = (char *)base + layout->data;
        error = usp_sys_map(&data, layout->notes - layout->data, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_FIXED, fd, layout->data);
        if (error)
            usp_sys_unmap(base, layout->notes);
        else
            file->base = base;
    }
    if (file->on_disk)
        usp_sys_close(fd);
    return error;
}

void usp_sdt_file_unmap(struct usp_sdt_file *file, const struct usp_sdt_layout *layout)
{
    if (file->handle) {
        /* musl keeps every library for ever, so the name goes back empty. */
        file->name_of_loaders[0] = '\0';
        *file->loader_name = file->name_of_loaders;
        USP_DEFER_CANCELLATION;
        dlclose(file->handle);
    } else if (file->base) {
        usp_sys_unmap(file->base, layout->notes);
    }
}
