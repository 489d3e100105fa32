#include "code/process_context.h"

#include <zlib.h>

#include "base/clock.h"

enum {
    MAX_SPARE_FRAMES = 1024
};

void process_context_init(struct process_context *context, struct process process,
                          struct sites *sites)
{
    *context = (struct process_context){
        .process = process,
        .sites = sites,
        .known_since = clock_now(),
        .woven = g_ptr_array_new_with_free_func(g_free),
        .notices = g_ptr_array_new_with_free_func(g_free),
        .marked_files = g_ptr_array_new_with_free_func(g_free),
    };
}

void process_context_end_walk(struct process_context *context)
{
    for (guint i = 0; i < context->woven_count; i++)
        module_unref(((struct code_site *)context->woven->pdata[i])->module);
    context->woven_count = 0;
    g_ptr_array_set_size(context->woven, (gint)MIN(context->woven->len, MAX_SPARE_FRAMES));
}

void process_context_clear(struct process_context *context)
{
    process_context_end_walk(context);
    g_ptr_array_unref(context->woven);
    g_ptr_array_unref(context->notices);
    g_ptr_array_unref(context->marked_files);
}

static uint32_t digest_of(const struct code *code)
{
    return crc32(1, code->fingerprint->data, code->fingerprint->len);
}

void process_context_note_arrival(const struct process_context *context, struct code *code)
{
    code->first_poll = context->polls;
    if (code->lifetime != LIFETIME_REGISTERED || !context->has_lost_code ||
        code->fingerprint->len == 0)
        return;
    uint32_t digest = digest_of(code);
    code->is_back = context->short_stays[digest % REMEMBERED_STAYS] == digest;
}

void process_context_note_departure(struct process_context *context, const struct code *code)
{
    if (code->lifetime != LIFETIME_REGISTERED)
        return;
    context->has_lost_code = true;
    if (code_has_settled(code, context))
        return;
    uint32_t digest = digest_of(code);
    context->short_stays[digest % REMEMBERED_STAYS] = digest;
}
