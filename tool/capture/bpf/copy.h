/*
 * For BPF programs: copies as much of the current thread's stack as is in use.
 *
 * Nothing records where a stack ends. The main thread's ends at the program's arguments, and a
 * pthread's at its thread pointer. Any other, such as a coroutine's, ends within its mapping, which
 * may be a whole heap; so of those no more than `reach` is taken, which the recorder raises when it
 * proves too little.
 *
 * A page that is not in memory is left out, since BPF cannot wait for it. Large frames are mostly
 * such holes, and trying one costs a page fault, as much as copying ten pages. A thread cannot fill
 * a hole without a fault of its own, so until it has had one, its holes are not tried again.
 *
 * A handler on an alternate stack has its callers on another. The kernel has saved the interrupted
 * registers near the top of the alternate stack, in a context that describes that stack.
 *
 * Every piece is true memory of the same moment, so a wrong guess here can only cut a stack short.
 */
#pragma once

#include "capture/bpf/kernel_types.h"
#include "capture/bpf/records.h"

enum {
    SMALL_PIECE = 512,
    NEARBY = 256 << 10,         /* a top within this distance is taken without checking */
    MAX_SAVED_STATE = 16 << 10, /* the vector registers above a signal's context */

    THREADS_WITH_HOLES = 16,           /* on each CPU */
    HOLE_WORDS = 32,                   /* a bit for each page of 8 MB */
    HOLE_LIFETIME = 100 * 1000 * 1000, /* since another thread could fill one too */
};

char LICENSE[] SEC("license") = "Dual MIT/GPL"; /* the helpers that read memory ask for this */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct copy_controls);
} controls SEC(".maps");

struct holes {
    uint64_t tid, top, faults, since;
    uint64_t pages[HOLE_WORDS]; /* counted down from the top */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, THREADS_WITH_HOLES);
    __type(key, uint32_t);
    __type(value, struct holes);
} known_holes SEC(".maps");

/* From the top of an alternate stack to the context, as last found. It seldom changes. */
static uint64_t context_distance;

static __always_inline struct copy_controls *get_controls(void)
{
    return bpf_map_lookup_elem(&controls, &(uint32_t){0});
}

struct id_search {
    const struct upid *ids;
    uint32_t namespace, found;
};

static long try_namespace(uint32_t level, struct id_search *search)
{
    const struct upid *id = (const void *)search->ids + level * bpf_core_type_size(struct upid);
    if (BPF_CORE_READ(id, ns, ns.inum) != search->namespace)
        return false;
    search->found = BPF_CORE_READ(id, nr);
    return true;
}

/* A thread has an id in its own pid namespace and in each that encloses it. 0 once it has none. */
static __always_inline uint32_t id_for_recorder(struct task_struct *task,
                                                const struct copy_controls *settings)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct id_search search = {__builtin_preserve_access_index(&pid->numbers[0]),
                               settings->pid_namespace};
    bpf_loop(BPF_CORE_READ(pid, level) + 1, try_namespace, &search, 0);
    return search.found;
}

/* Fills in all but the time, the kind and the event. */
static __always_inline void describe_thread(struct copy_record *copy, struct task_struct *task,
                                            const struct copy_controls *settings)
{
    const volatile struct user_registers *user = (void *)bpf_task_pt_regs(task);
    copy_user_registers(copy->registers, user);
    copy->header.tid = id_for_recorder(task, settings);
    copy->pid = id_for_recorder(BPF_CORE_READ(task, group_leader), settings);
    copy->cpu = bpf_get_smp_processor_id();
    copy->piece_count = copy->flags = 0;
    /* The kernel's workers have no user side, and neither has a thread that is nearly gone. */
    if (has_user_side(user) && BPF_CORE_READ(task, mm))
        copy->flags = COPY_HAS_REGISTERS | (is_64_bit(user) ? 0 : COPY_IS_32_BIT);
}

/* A copy under way. */
struct copying {
    struct record_header header; /* for its pieces */
    uint32_t piece_count, flags;
};

static __always_inline struct copying begin_copying(const struct copy_record *copy)
{
    return (struct copying){{copy->header.time, copy->header.tid, RECORD_PIECE}};
}

/* The verifier needs `room` to be a constant. NULL if the ring is full. */
static __always_inline struct piece_record *begin_piece(struct copying *copying, uint64_t address,
                                                        const uint64_t room)
{
    struct piece_record *piece = bpf_ringbuf_reserve(&ring, sizeof *piece + room, 0);
    if (piece) {
        piece->header = copying->header;
        piece->address = address;
    } else {
        copying->flags |= COPY_OVERFLOWED;
    }
    return piece;
}

/* `size` is not positive if it could not be read. */
static __always_inline void end_piece(struct copying *copying, struct piece_record *piece,
                                      long size)
{
    piece->size = size;
    if (size > 0) {
        bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
        copying->piece_count++;
    } else {
        bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
    }
}

static __always_inline void copy_piece_in(struct copying *copying, uint64_t address, uint64_t size,
                                          const uint64_t room)
{
    struct piece_record *piece = begin_piece(copying, address, room);
    if (!piece)
        return;
    barrier_var(size);
    bool is_read = size <= room && bpf_probe_read_user(piece->bytes, size, (void *)address) == 0;
    end_piece(copying, piece, is_read ? (long)size : 0);
}

/* False if it is not in memory. */
static __always_inline bool copy_piece(struct copying *copying, uint64_t address, uint64_t size)
{
    /* Room in the ring cannot be given back, so a missing page must take none. */
    if (bpf_probe_read_user(&(uint8_t){0}, 1, (void *)address) != 0)
        return false;
    if (size <= SMALL_PIECE)
        copy_piece_in(copying, address, size, SMALL_PIECE);
    else
        copy_piece_in(copying, address, size, PAGE_BYTES);
    return true;
}

static __always_inline struct holes *recall_holes(const struct copying *copying,
                                                  struct task_struct *task, uint64_t top)
{
    struct holes *holes =
        bpf_map_lookup_elem(&known_holes, &(uint32_t){copying->header.tid % THREADS_WITH_HOLES});
    uint64_t faults = BPF_CORE_READ(task, min_flt) + BPF_CORE_READ(task, maj_flt);
    if (holes && (holes->tid != copying->header.tid || holes->top != top ||
                  holes->faults != faults || copying->header.time - holes->since > HOLE_LIFETIME))
        *holes = (struct holes){copying->header.tid, top, faults, copying->header.time};
    return holes;
}

struct stretch {
    struct copying *copying;
    struct holes *holes;
    uint64_t at, end;
};

static long copy_next_page(uint32_t index __attribute__((unused)), struct stretch *stretch)
{
    uint64_t start = stretch->at, end = (start | (PAGE_BYTES - 1)) + 1;
    stretch->at = end < stretch->end ? end : stretch->end;

    uint64_t page = stretch->holes->top / PAGE_BYTES - start / PAGE_BYTES;
    uint64_t *word = &stretch->holes->pages[page / 64 % HOLE_WORDS];
    uint64_t bit = page / 64 < HOLE_WORDS ? UINT64_C(1) << page % 64 : 0;
    if (!(*word & bit) && !copy_piece(stretch->copying, start, stretch->at - start))
        *word |= bit;
    return stretch->at == stretch->end || (stretch->copying->flags & COPY_OVERFLOWED);
}

static __always_inline void copy_up_to(struct copying *copying, struct task_struct *task,
                                       uint64_t sp, uint64_t top, uint64_t most)
{
    struct stretch stretch = {copying, recall_holes(copying, task, top), sp - RED_ZONE_BYTES,
                              top - sp < most ? top : sp + most};
    if (stretch.holes)
        bpf_loop((stretch.end - sp) / PAGE_BYTES + 3, copy_next_page, &stretch, 0);
}

struct context_search {
    uint64_t stack_start, stack_size;
    uint64_t sp; /* the interrupted one, once found */
};

static __always_inline bool try_context(struct context_search *search, uint64_t distance)
{
    uint64_t top = (search->stack_start + search->stack_size) & -SIGNAL_CONTEXT_ALIGNMENT;
    const struct signal_context *context = (const void *)(top - distance);
    uint64_t start = 0, size = 0, sp = 0;
    bpf_probe_read_user(&start, sizeof start, &context->stack_start);
    if (start != search->stack_start)
        return false;
    bpf_probe_read_user(&size, sizeof size, &context->stack_size);
    bpf_probe_read_user(&sp, sizeof sp, &context->sp);
    if (size != search->stack_size || sp - start <= size)
        return false;
    search->sp = sp;
    context_distance = distance;
    return true;
}

static long try_next_context(uint32_t index, struct context_search *search)
{
    return try_context(search, (uint64_t)index * SIGNAL_CONTEXT_ALIGNMENT);
}

static long note_mapping_end(struct task_struct *task __attribute__((unused)),
                             struct vm_area_struct *mapping, uint64_t *end)
{
    *end = BPF_CORE_READ(mapping, vm_end);
    return 0;
}

static __always_inline uint64_t nearer_above(uint64_t sp, uint64_t one, uint64_t other)
{
    return one - sp < other - sp ? one : other;
}

static __always_inline uint64_t find_top(struct copying *copying, struct task_struct *task,
                                         uint64_t sp, uint64_t reach)
{
    uint64_t top = nearer_above(sp, BPF_CORE_READ(task, mm, start_stack) + sizeof(uint64_t),
                                THREAD_POINTER(task));
    if (top - sp <= NEARBY)
        return top;
    /* This fails while another thread is changing the mappings. */
    uint64_t end = 0;
    bpf_find_vma(task, sp, note_mapping_end, &end, 0);
    top = nearer_above(sp, top, end);
    if (end && (top != end || end - sp <= reach))
        return top;
    copying->flags |= COPY_MET_REACH;
    return sp + reach;
}

/* Takes at most `most` bytes of each stack. */
static __always_inline void copy_stacks(struct copying *copying, struct task_struct *task,
                                        uint64_t sp, uint64_t most, uint64_t reach)
{
    struct context_search search = {BPF_CORE_READ(task, sas_ss_sp),
                                    BPF_CORE_READ(task, sas_ss_size)};
    if (sp - search.stack_start < search.stack_size) {
        copy_up_to(copying, task, sp, search.stack_start + search.stack_size, most);
        if (!try_context(&search, context_distance))
            bpf_loop(MAX_SAVED_STATE / SIGNAL_CONTEXT_ALIGNMENT, try_next_context, &search, 0);
        sp = search.sp;
    }
    if (sp)
        copy_up_to(copying, task, sp, find_top(copying, task, sp, reach), most);
}

static __always_inline uint64_t stack_pointer(const struct copy_record *copy)
{
    return copy->flags & COPY_HAS_REGISTERS ? copy->registers[PERF_SP] : 0;
}

/* Waking the recorder costs the program an interrupt, so it says when it next wants that. */
static __always_inline uint64_t wake_if_due(struct copy_controls *settings, uint64_t now)
{
    bool is_filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
                      bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4;
    if (settings->wake_at == HAS_WOKEN || (now < settings->wake_at && !is_filling))
        return BPF_RB_NO_WAKEUP;
    settings->wake_at = HAS_WOKEN;
    return BPF_RB_FORCE_WAKEUP;
}

/* Submits the record, which is in the ring. False if it had to be dropped instead. */
static __always_inline bool finish_copying(const struct copying *copying, struct copy_record *copy,
                                           struct copy_controls *settings)
{
    if (copying->flags & COPY_OVERFLOWED) {
        bpf_ringbuf_discard(copy, BPF_RB_NO_WAKEUP);
        return false;
    }
    copy->piece_count = copying->piece_count;
    copy->flags |= copying->flags;
    bpf_ringbuf_submit(copy, wake_if_due(settings, copying->header.time));
    return true;
}
