/*
 * The program runs on while this reads, and the frame may be gone. So an object counts as the
 * thread's only if its _native_id says so, and a name only if it is the same when read again.
 */
#include "runtimes/cpython/thread_names.h"

#include "runtimes/cpython/objects.h"

static uint64_t read_attribute(const struct cpython_objects *objects, uint64_t object,
                               const char *name)
{
    return cpython_word(objects, cpython_attribute_slot(objects, object, name));
}

static char *read_name(const struct cpython_objects *objects, uint64_t object)
{
    return cpython_string(objects, read_attribute(objects, object, "_name"));
}

char *cpython_thread_name(const struct cpython_layout *layout, struct process thread,
                          uint64_t frame)
{
    const struct cpython_objects objects = {layout, thread};
    uint64_t object = cpython_untagged(cpython_word(&objects, frame + layout->frame_locals));
    g_autofree char *name = read_name(&objects, object);
    /* An id fits in an integer's first digit. */
    uint32_t id = cpython_first_digit(&objects, read_attribute(&objects, object, "_native_id"));
    if (!name || id == 0 || id != (uint32_t)process_inner_tid(&thread))
        return NULL;
    g_autofree char *again = read_name(&objects, object);
    return g_strcmp0(name, again) == 0 ? g_steal_pointer(&name) : NULL;
}
