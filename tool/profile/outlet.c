#include "profile/outlet.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/text.h"

struct outlet {
    int fd;
    usp_fxt_writer *writer;
    GMutex lock;
    GMutex queue;      /* held while waiting for the lock, which alone would not be fair */
    GHashTable *names; /* of threads, by pid and tid, and of processes, by pid alone */
};

struct name {
    enum name_origin origin;
    char text[];
};

static int write_all(void *context, const void *bytes, size_t size)
{
    const struct outlet *outlet = context;
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(write(outlet->fd, (const char *)bytes + done, size - done));
        if (count < 0)
            return -errno;
        done += count;
    }
    return 0;
}

struct outlet *outlet_new(int fd)
{
    struct outlet *outlet = g_new(struct outlet, 1);
    *outlet = (struct outlet){fd, usp_fxt_writer_new(write_all, outlet),
                              .names = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (!outlet->writer)
        g_error("out of memory");
    g_mutex_init(&outlet->lock);
    g_mutex_init(&outlet->queue);
    return outlet;
}

void outlet_free(struct outlet *outlet)
{
    usp_fxt_writer_free(outlet->writer);
    g_mutex_clear(&outlet->lock);
    g_mutex_clear(&outlet->queue);
    g_hash_table_unref(outlet->names);
    g_free(outlet);
}

usp_fxt_writer *outlet_take(struct outlet *outlet)
{
    g_mutex_lock(&outlet->queue);
    g_mutex_lock(&outlet->lock);
    g_mutex_unlock(&outlet->queue);
    return outlet->writer;
}

void outlet_release(struct outlet *outlet)
{
    g_mutex_unlock(&outlet->lock);
}

usp_fxt_writer *outlet_writer(const struct outlet *outlet)
{
    return outlet->writer;
}

/* Returns whether the name is to be written. */
static bool remember(struct outlet *outlet, uint64_t key, const char *text, enum name_origin origin)
{
    const struct name *known = g_hash_table_lookup(outlet->names, GSIZE_TO_POINTER(key));
    if (known &&
        (known->origin > origin || (known->origin == origin && g_str_equal(known->text, text))))
        return false;
    size_t size = strlen(text) + 1;
    struct name *name = g_malloc(sizeof *name + size);
    name->origin = origin;
    memcpy(name->text, text, size);
    g_hash_table_insert(outlet->names, GSIZE_TO_POINTER(key), name);
    return true;
}

void outlet_name_thread(struct outlet *outlet, uint64_t pid, uint64_t tid, const char *name,
                        enum name_origin origin)
{
    g_autofree char *text = text_printable(name, -1);
    if (tid == pid && origin != NAME_FROM_PROGRAM && remember(outlet, pid, text, origin))
        usp_fxt_name_process(outlet->writer, pid, text);
    if (remember(outlet, pid << 32 ^ tid, text, origin))
        usp_fxt_name_thread(outlet->writer, pid, tid, text);
}
