#include "capture/malloc/walker.h"

#include "base/clock.h"

static char *name_entry(struct module *module G_GNUC_UNUSED, uint64_t entry)
{
    static const char *const names[ENTRY_COUNT] = {
        [ENTRY_MALLOC] = "malloc",
        [ENTRY_CALLOC] = "calloc",
        [ENTRY_REALLOC] = "realloc",
        [ENTRY_POSIX_MEMALIGN] = "posix_memalign",
        [ENTRY_ALIGNED_ALLOC] = "aligned_alloc",
        [ENTRY_MEMALIGN] = "memalign",
        [ENTRY_VALLOC] = "valloc",
        [ENTRY_PVALLOC] = "pvalloc",
        [ENTRY_OBJECT_MALLOC] = "PyObject_Malloc",
        [ENTRY_OBJECT_CALLOC] = "PyObject_Calloc",
        [ENTRY_OBJECT_REALLOC] = "PyObject_Realloc",
    };
    return g_strdup(names[entry]);
}

const char *entry_type(enum entry entry)
{
    return entry >= ENTRY_OBJECT_MALLOC ? "pymalloc" : "malloc";
}

/* The library's function has jumped on, so its frame is not on the stack to be found. */
static struct location leaf_of(enum entry entry)
{
    static const struct module_ops ops = {.name = name_entry};
    static struct module entries;
    if (!entries.ops)
        module_init(&entries, &ops, FRAME_NATIVE, "[allocator]");
    return (struct location){&entries, entry};
}

struct stack *walker_unknown_stack(enum entry entry)
{
    g_autoptr(Stack) unknown = stack_new_unknown(OUTCOME_NOT_PAUSED);
    return stack_new_with_leaf(unknown, NULL, leaf_of(entry));
}

static void note_word(struct stack_window *window, uint64_t address)
{
    struct walker *walker = (struct walker *)window;
    struct stack_window *live = &walker->live.window;
    struct witnesses *witnesses = &walker->witnesses;
    uint64_t word;
    live->likely_end = window->likely_end;
    bool is_read = stack_read(live, address, &word);
    window->start = address;
    window->size = is_read ? WORD_SIZE : 0;
    window->bytes = is_read ? live->bytes + (address - live->start) : NULL;
    if (is_read && address % WORD_SIZE == 0 && witnesses->count < MAX_WITNESSES)
        witnesses->addresses[witnesses->count++] = address;
    else
        witnesses->count = MAX_WITNESSES + 1;
}

/* A guess may have looked at anything, and a runtime looks beyond the stack. */
static bool follows_from_words(const struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].module->kind != FRAME_NATIVE)
            return false;
    return stack->outcome == OUTCOME_OK && !stack->inferred && !stack->task;
}

struct stack *walker_unwind(struct walker *walker, struct sink *sink, struct process thread,
                            enum entry entry, struct position position, bool *is_plain)
{
    struct registers registers = {
        .value =
            {[REGISTER_PC] = position.pc, [REGISTER_SP] = position.sp, [REGISTER_FP] = position.fp},
        .known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP)};
    struct stack_window *live = live_stack_open(&walker->live, thread);
    walker->noting = (struct stack_window){.move = note_word};
    walker->witnesses.count = 0;
    struct snapshot snapshot = {clock_now(), thread.pid, thread.tid, registers,
                                *is_plain ? &walker->noting : live};
    g_auto(WalkResult) result = sink->unwind(sink, &snapshot, NULL);
    *is_plain = !result.recipe && !result.has_generated_code;
    if (!*is_plain || walker->witnesses.count > MAX_WITNESSES || !follows_from_words(result.stack))
        walker->witnesses.count = 0;
    const struct module *ours = result.stack->depth > 0 ? result.stack->frames[0].module : NULL;
    return stack_new_with_leaf(result.stack, ours && ours->kind != FRAME_MARKER ? ours : NULL,
                               leaf_of(entry));
}
