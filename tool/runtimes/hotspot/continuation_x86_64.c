/*
 * A chunk is an object whose fields say which part of it holds frames. Those are as on the stack,
 * except that an interpreted frame's pointers into the stack have become distances in words. The
 * JVM does not describe chunks to debuggers, so the offsets of their fields are found by symbol.
 */
#include "runtimes/hotspot/continuation.h"

enum {
    MAX_THREADS = 1 << 16,
    MAX_CHAIN = 1024, /* of nested entries, or of empty chunks */
    MAX_CHUNK_WORDS = 1 << 24,
    LINKAGE_SIZE = 2 * WORD_SIZE, /* rbp and the return address */
};

/* The start of a ContinuationEntry. It is believed only if the chunks point back to the object. */
struct entry {
    uint64_t unused, outer, continuation;
};

void continuations_init(struct continuations *all, const struct hotspot_vm *vm)
{
    *all = (struct continuations){vm, g_hash_table_new(NULL, NULL)};
}

void continuations_clear(struct continuations *all)
{
    g_hash_table_unref(all->carriers);
}

uint64_t continuation_barrier(const struct hotspot_vm *vm)
{
    return hotspot_word(vm, source_symbol(vm->source, "_ZN12StubRoutines19_cont_returnBarrierE"));
}

bool continuation_is_thawed_by(const char *routine)
{
    return g_str_has_prefix(routine, "cont_thaw") || g_str_has_prefix(routine, "cont_return") ||
           g_str_has_prefix(routine, "Cont thaw");
}

/* The barrier starts by loading the stack pointer from there: mov OFFSET(%r15), %rsp. */
static int32_t find_entry_field(const struct hotspot_vm *vm)
{
    static const uint8_t load[] = {0x49, 0x8b, 0xa7};
    uint8_t bytes[sizeof load];
    uint64_t barrier = continuation_barrier(vm);
    return PROCESS_READ(hotspot_process(vm), barrier, &bytes) &&
                   memcmp(bytes, load, sizeof load) == 0
               ? java_heap_int(vm, barrier + sizeof load)
               : 0;
}

void continuations_prepare(struct continuations *all)
{
    const struct hotspot_vm *vm = all->vm;
    all->is_prepared = true;
    all->entry = find_entry_field(vm);
    all->entry_pc =
        hotspot_word(vm, source_symbol(vm->source, "_ZN17ContinuationEntry10_return_pcE"));
    if (!java_heap_open(&all->heap, vm))
        return;
    all->tail = java_heap_offset(vm, "_ZN28jdk_internal_vm_Continuation12_tail_offsetE");
    all->owner = java_heap_offset(vm, "_ZN26jdk_internal_vm_StackChunk12_cont_offsetE");
    all->parent = java_heap_offset(vm, "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE");
    all->top = java_heap_offset(vm, "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE");
    all->bottom = java_heap_offset(vm, "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE");
    all->size = java_heap_offset(vm, "_ZN26jdk_internal_vm_StackChunk12_size_offsetE");
    all->arguments = java_heap_offset(vm, "_ZN26jdk_internal_vm_StackChunk15_argsize_offsetE");
    all->innermost = java_heap_offset(vm, "_ZN16java_lang_Thread20_continuation_offsetE");
    all->outer = java_heap_offset(vm, "_ZN28jdk_internal_vm_Continuation14_parent_offsetE");
    all->frames = java_heap_offset(vm, "_ZN23InstanceStackChunkKlass16_offset_of_stackE");
}

static bool owns_stack(const struct hotspot_vm *vm, uint64_t thread, uint64_t sp)
{
    uint64_t base = hotspot_read(vm, thread, THREAD_STACK_BASE);
    return sp < base && base - sp <= (uint64_t)hotspot_read(vm, thread, THREAD_STACK_SIZE);
}

static uint64_t find_carrier(struct continuations *all, pid_t tid, uint64_t sp)
{
    const struct hotspot_vm *vm = all->vm;
    uint64_t thread = GPOINTER_TO_SIZE(g_hash_table_lookup(all->carriers, GINT_TO_POINTER(tid)));
    if (thread && owns_stack(vm, thread, sp))
        return thread;
    uint64_t list = hotspot_read(vm, 0, VM_THREADS), threads = hotspot_read(vm, list, LIST_THREADS);
    uint64_t count = hotspot_read(vm, list, LIST_LENGTH);
    for (uint64_t i = MIN(count, MAX_THREADS); i-- > 0;) {
        thread = hotspot_word(vm, threads + i * WORD_SIZE);
        if (owns_stack(vm, thread, sp)) {
            g_hash_table_insert(all->carriers, GINT_TO_POINTER(tid), GSIZE_TO_POINTER(thread));
            return thread;
        }
    }
    return 0;
}

static void place_at(struct registers *registers, uint64_t pc, uint64_t sp)
{
    *registers = (struct registers){.known = REGISTER_BIT(X86_RIP) | REGISTER_BIT(X86_RSP)};
    registers->value[X86_RIP] = pc;
    registers->value[X86_RSP] = sp;
}

bool continuation_find_entry(struct continuations *all, pid_t tid, struct registers *registers)
{
    if (!all->is_prepared)
        continuations_prepare(all);
    uint64_t sp = registers->value[X86_RSP], thread = find_carrier(all, tid, sp);
    uint64_t entry = thread && all->entry ? hotspot_word(all->vm, thread + all->entry) : 0;
    for (int i = 0; entry && entry < sp && i < MAX_CHAIN; i++)
        entry = hotspot_word(all->vm, entry + offsetof(struct entry, outer));
    if (entry < sp || !all->entry_pc)
        return false;
    place_at(registers, all->entry_pc, entry);
    return true;
}

/* Enters the frame that has its return address just below `top`, and ends at `sp` if compiled. */
static bool enter_frame(struct frame_state *frame, uint64_t top, uint64_t sp)
{
    uint64_t pc, distance;
    if (frame_load(frame, top - WORD_SIZE, &pc) != OUTCOME_OK ||
        frame_load(frame, top - LINKAGE_SIZE, &distance) != OUTCOME_OK)
        return false;
    place_at(&frame->registers, pc, sp);
    frame->registers.value[X86_RBP] = top - LINKAGE_SIZE + distance * WORD_SIZE;
    frame->registers.known |= REGISTER_BIT(X86_RBP);
    return true;
}

static int64_t bottom_of(const struct continuations *all, uint64_t chunk)
{
    if (all->bottom)
        return java_heap_field(&all->heap, chunk + all->bottom);
    return (int64_t)java_heap_field(&all->heap, chunk + all->size) -
           java_heap_field(&all->heap, chunk + all->arguments);
}

/* Whether the chunk has stayed where it was while it was read. */
static bool has_stayed(const struct frozen_frames *frozen)
{
    const struct java_heap *heap = &frozen->all->heap;
    return heap->forwarding.kind == FORWARDING_NONE || !frozen->chunk ||
           java_heap_reference(heap, frozen->link) == frozen->chunk;
}

/* `link` is the field that refers to it. */
static bool enter_chunk(struct frozen_frames *frozen, uint64_t link, struct frame_state *frame)
{
    const struct continuations *all = frozen->all;
    for (int i = 0; i < MAX_CHAIN; i++) {
        uint64_t chunk = java_heap_reference(&all->heap, link);
        if (!has_stayed(frozen))
            return false;
        frozen->link = link;
        frozen->chunk = chunk;
        if (!chunk)
            return true;
        int64_t top = java_heap_field(&all->heap, chunk + all->top), bottom = bottom_of(all, chunk);
        if (top < 0 || bottom <= 0 || bottom > MAX_CHUNK_WORDS ||
            java_heap_reference(&all->heap, chunk + all->owner) != frozen->continuation)
            return false;
        uint64_t start = chunk + all->frames + top * WORD_SIZE;
        frozen->end = chunk + all->frames + bottom * WORD_SIZE;
        if (top < bottom)
            return enter_frame(frame, start, start);
        link = chunk + all->parent;
    }
    return false;
}

/*
 * ZGC mends an entry only when its thread next runs Java, and the address there has no colour. The
 * carrier's object leads to the same continuation, unless one runs within another.
 */
uint64_t continuation_of_entry(struct continuations *all, pid_t tid, uint64_t entry)
{
    const struct java_heap *heap = &all->heap;
    if (heap->forwarding.kind == FORWARDING_NONE)
        return hotspot_word(all->vm, entry + offsetof(struct entry, continuation));
    if (!all->innermost || !all->outer ||
        hotspot_word(all->vm, entry + offsetof(struct entry, outer)))
        return 0;
    uint64_t carrier = java_heap_thread(heap, find_carrier(all, tid, entry));
    uint64_t continuation = java_heap_reference(heap, carrier + all->innermost);
    return java_heap_reference(heap, continuation + all->outer) ? 0 : continuation;
}

bool frozen_frames_start(struct frozen_frames *frozen, const struct continuations *all,
                         uint64_t continuation, struct frame_state *frame)
{
    *frozen = (struct frozen_frames){all, continuation};
    return all->tail && all->parent && all->top && (all->bottom || (all->size && all->arguments)) &&
           all->frames && all->owner && enter_chunk(frozen, continuation + all->tail, frame) &&
           frozen->chunk; /* there would be no barrier if there were no frames */
}

bool frozen_frames_next(struct frozen_frames *frozen, const struct link *link,
                        struct frame_state *frame)
{
    enum {
        LOCALS_SLOT = -7 * WORD_SIZE
    };
    uint64_t fp = frame->registers.value[X86_RBP], start = frame->registers.value[X86_RSP];
    uint64_t top = start + link->sp.offset, sp = top, end = top + LINKAGE_SIZE;
    if (link->has_bytecode) {
        uint64_t to_caller, to_locals;
        if (frame_load(frame, fp + link->sp.offset, &to_caller) != OUTCOME_OK ||
            frame_load(frame, fp + LOCALS_SLOT, &to_locals) != OUTCOME_OK)
            return false;
        top = fp + LINKAGE_SIZE;
        sp = fp + to_caller * WORD_SIZE;
        end = fp + (to_locals + 1) * WORD_SIZE;
    }
    if (end < frozen->end)
        return enter_frame(frame, top, sp);
    return enter_chunk(frozen, frozen->chunk + frozen->all->parent, frame);
}
