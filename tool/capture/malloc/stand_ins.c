#include "capture/malloc/stand_ins.h"

#include "capture/malloc/library.h"
#include "capture/recent_stacks.h"

enum {
    MAX_THREADS = 4096
};

struct stand_ins {
    GHashTable *recent; /* by tid */
};

static void free_recent(void *recent)
{
    recent_stacks_clear(recent);
    g_free(recent);
}

struct stand_ins *stand_ins_new(void)
{
    struct stand_ins *self = g_new(struct stand_ins, 1);
    self->recent = g_hash_table_new_full(NULL, NULL, NULL, free_recent);
    return self;
}

void stand_ins_free(struct stand_ins *self)
{
    g_hash_table_unref(self->recent);
    g_free(self);
}

/* At most libc's syscall(), under several frames of the library's. A mere wrapper has one. */
static bool is_taking_sample(const struct stack *stack)
{
    size_t leaf = 0;
    while (leaf < stack->depth && (stack->frames[leaf].module->kind == FRAME_KERNEL ||
                                   stack->frames[leaf].module->kind == FRAME_MARKER))
        leaf++;
    return leaf + 2 < stack->depth &&
           stack->frames[leaf + 1].module == stack->frames[leaf + 2].module &&
           g_str_has_suffix(stack->frames[leaf + 1].module->path, MALLOC_LIBRARY);
}

struct stack *stand_ins_choose(struct stand_ins *self, const struct sample *sample)
{
    void *tid = GINT_TO_POINTER(sample->thread.tid);
    struct recent_stacks *recent = g_hash_table_lookup(self->recent, tid);
    if (is_taking_sample(sample->stack))
        return sample->kind == SAMPLE_HELD
                   ? stack_new_preempted(recent ? recent_stacks_next(recent) : sample->stack)
                   : NULL;
    if (sample->is_waiting || sample->stack->outcome != OUTCOME_OK)
        return NULL;
    if (!recent) {
        if (g_hash_table_size(self->recent) >= MAX_THREADS)
            g_hash_table_remove_all(self->recent);
        g_hash_table_insert(self->recent, tid, recent = g_new0(struct recent_stacks, 1));
    }
    recent_stacks_add(recent, sample->stack, 0);
    return NULL;
}
