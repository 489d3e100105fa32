/* Static probes' side in the kernel. These run in the thread that hit the probe, and may sleep. */
#include "capture/bpf/copy.h"
#include "usdt/hits.h"

enum {
    SHORT_TEXT = 128,
    LOWEST_ADDRESS = 64 << 10,
    LONGEST_HOLD = 50 * 1000 * 1000,
    MAX_LOOPS = 1 << 23,
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_SITES);
    __type(key, uint32_t);
    __type(value, struct site_operands);
} sites SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct hold_controls);
} holds SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PAGE_BYTES);
} knocks SEC(".maps");

struct reading {
    const void *registers;
    const struct site_operands *site;
    uint32_t unreadable, pointers; /* a bit for each value */
    uint64_t values[MAX_OPERANDS];
    struct copying copying;
};

static __always_inline uint64_t saved_register(const void *registers, int16_t place)
{
    uint64_t value = 0;
    if (place != NO_REGISTER)
        bpf_probe_read_kernel(&value, sizeof value, registers + place);
    return value;
}

static long note_file(struct task_struct *task __attribute__((unused)),
                      struct vm_area_struct *mapping, uint64_t *file)
{
    *file = (uint64_t)BPF_CORE_READ(mapping, vm_file);
    return 0;
}

/* A literal's page may never have been touched. Any other number is better left alone. */
static __always_inline bool is_readable(uint64_t address)
{
    uint8_t byte;
    uint64_t file = 0;
    if (address < LOWEST_ADDRESS)
        return false;
    if (bpf_probe_read_user(&byte, 1, (void *)address) == 0)
        return true;
    bpf_find_vma(bpf_get_current_task_btf(), address, note_file, &file, 0);
    return file && bpf_copy_from_user(&byte, 1, (void *)address) == 0;
}

static long read_operand(uint64_t number, struct reading *self)
{
    if (number >= MAX_OPERANDS)
        return true;
    const struct operand *operand = &self->site->operands[number];
    uint64_t size = operand->size, value = 0;
    uint64_t sum = operand->offset + saved_register(self->registers, operand->base) +
                   saved_register(self->registers, operand->index) * operand->scale;
    barrier_var(size);
    if (!operand->is_in_memory)
        value = sum;
    else if (size > sizeof value || bpf_copy_from_user(&value, size, (void *)sum) != 0)
        self->unreadable |= 1 << number;
    if (operand->may_be_text && is_readable(value))
        self->pointers |= 1 << number;
    self->values[number] = value;
    return false;
}

static __always_inline void copy_text_in(struct copying *copying, uint64_t address,
                                         const uint64_t room)
{
    struct piece_record *piece = begin_piece(copying, address, room);
    if (!piece)
        return;
    /* Older kernels do not count the terminator of an empty string. */
    end_piece(copying, piece, bpf_probe_read_user_str(piece->bytes, room, (void *)address) ?: 1);
}

static long copy_text(uint64_t number, struct reading *self)
{
    char start[SHORT_TEXT];
    if (number >= MAX_OPERANDS || !(self->pointers >> number & 1))
        return false;
    uint64_t address = self->values[number];
    if (bpf_probe_read_user_str(start, sizeof start, (void *)address) < SHORT_TEXT)
        copy_text_in(&self->copying, address, SHORT_TEXT);
    else
        copy_text_in(&self->copying, address, LONGEST_TEXT + 1); /* which shows that it is cut */
    return false;
}

/* False if the ring had no room. Nothing here may sleep, as the recorder waits for the record. */
static __always_inline bool deliver(struct reading *reading, uint32_t site,
                                    struct copy_controls *settings)
{
    struct hit_record *hit = bpf_ringbuf_reserve(&ring, sizeof *hit, 0);
    if (!hit)
        return false;
    struct task_struct *task = bpf_get_current_task_btf();
    hit->copy.header = (struct record_header){bpf_ktime_get_ns(), .kind = RECORD_HIT};
    hit->copy.event = site;
    describe_thread(&hit->copy, task, settings);
    hit->earlier_losses = settings->lost;
    hit->unreadable = reading->unreadable;
    __builtin_memcpy(hit->values, reading->values, sizeof hit->values);

    reading->copying = begin_copying(&hit->copy);
    bpf_loop(reading->site->count, copy_text, reading, 0);
    hit->text_count = reading->copying.piece_count;
    if (reading->site->wants_stack)
        copy_stacks(&reading->copying, task, stack_pointer(&hit->copy), settings->largest_copy,
                    settings->reach);
    return finish_copying(&reading->copying, &hit->copy, settings);
}

/* Before Linux 6.12 the kernel goes by memory, which the child of a vfork shares. */
static __always_inline bool is_in_process(uint32_t pid, const struct copy_controls *settings)
{
    struct task_struct *task = bpf_get_current_task_btf();
    return id_for_recorder(BPF_CORE_READ(task, group_leader), settings) == pid;
}

SEC("uprobe.s")
int on_hit(void *registers)
{
    uint64_t cookie = bpf_get_attach_cookie(registers);
    uint32_t site = cookie;
    struct copy_controls *settings = get_controls();
    struct reading reading = {registers, bpf_map_lookup_elem(&sites, &site)};
    if (!settings || !reading.site || !is_in_process(cookie >> COOKIE_PID_SHIFT, settings))
        return 0;
    bpf_loop(reading.site->count, read_operand, &reading, 0);
    if (!deliver(&reading, site, settings))
        __sync_fetch_and_add(&settings->lost, 1);
    return 0;
}

struct hold {
    volatile struct hold_controls *controls;
    uint64_t since;
    const void *stack;
};

static long is_released(uint32_t index __attribute__((unused)), struct hold *hold)
{
    /* This helper offers the CPU to others, even where the kernel is not preempted. */
    bpf_copy_from_user_task(&(uint8_t){0}, 1, hold->stack, bpf_get_current_task_btf(), 0);
    return hold->controls->attached_until > hold->since ||
           bpf_ktime_get_ns() - hold->since > LONGEST_HOLD;
}

/*
 * The dynamic loader has mapped something, and none of it has run. The thread waits here until its
 * probes are attached. Unlike a stop, that needs no signal, and ends by itself if the recorder
 * dies.
 */
SEC("uprobe.s")
int on_load(struct user_registers *registers)
{
    struct hold hold = {bpf_map_lookup_elem(&holds, &(uint32_t){0}), bpf_ktime_get_ns(),
                        (const void *)registers->sp};
    /* A recorder that has been suspended costs the program one wait, not one for each library. */
    if (!hold.controls || hold.controls->gave_up_at > hold.controls->attached_until)
        return 0;
    struct record_header knock = {.kind = RECORD_PIECE};
    bpf_ringbuf_output(&knocks, &knock, sizeof knock, BPF_RB_FORCE_WAKEUP);
    bpf_loop(MAX_LOOPS, is_released, &hold, 0);
    if (hold.controls->attached_until <= hold.since)
        hold.controls->gave_up_at = hold.since;
    return 0;
}
