#include "code/space.h"

#include <zlib.h>

static void free_woven(void *frame)
{
    module_unref(((struct code_site *)frame)->module);
    g_free(frame);
}

void space_init(struct space *space, struct process process, struct sites *sites)
{
    *space = (struct space){
        .process = process,
        .sites = sites,
        .woven = g_ptr_array_new_with_free_func(free_woven),
        .notices = g_ptr_array_new_with_free_func(g_free),
        .marked_files = g_ptr_array_new_with_free_func(g_free),
    };
}

void space_clear(struct space *space)
{
    g_ptr_array_unref(space->woven);
    g_ptr_array_unref(space->notices);
    g_ptr_array_unref(space->marked_files);
}

static uint32_t digest_of(const struct code *code)
{
    return crc32(1, code->testimony->data, code->testimony->len);
}

void space_note_arrival(const struct space *space, struct code *code)
{
    code->first_poll = space->polls;
    if (code->tenure != TENURE_REGISTERED || !space->has_lost_code || code->testimony->len == 0)
        return;
    uint32_t digest = digest_of(code);
    code->is_back = space->short_stays[digest % REMEMBERED_STAYS] == digest;
}

void space_note_departure(struct space *space, const struct code *code)
{
    if (code->tenure != TENURE_REGISTERED)
        return;
    space->has_lost_code = true;
    if (code_has_settled(code, space))
        return;
    uint32_t digest = digest_of(code);
    space->short_stays[digest % REMEMBERED_STAYS] = digest;
}
