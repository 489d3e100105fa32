/* The bpf engine's side in the kernel. It runs only on the perf events of the recorded threads. */
#include "capture/bpf/copy.h"
#include "capture/bpf/follow_recipe.h"
#include "capture/bpf/polled.h"

enum {
    /* Interrupts are off during a copy, so a CPU that has spent too long on them copies less. */
    COPY_TIME_FACTOR = 4,
    LONGEST_COPY_DEBT = 100 * 1000 * 1000,
    SHORT_COPY = 16 << 10,

    /* A thread that switches more often than this is copied only when a tick is near. */
    SWITCHES_PER_PERIOD = 2,
    SWITCH_BURST_PERIODS = 64,
    NEAR_TICK_FRACTION = 8,
    SWITCH_ACCOUNTS = 4096,

    MAX_WANTING_PROCESSES = 256,
};

/* These two hold the time at which what has been done so far will have been paid for. */

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, uint64_t);
} copy_accounts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SWITCH_ACCOUNTS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} switch_accounts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_WANTING_PROCESSES);
    __type(key, uint32_t);
    __type(value, struct wanted_list);
} wanted SEC(".maps");

/* Too large for a program's stack. Only the recorder's sampling thread uses it. */
static struct sample_record offcpu;

/* What a program's context really points at. The verifier shows it another type. */
struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

static __always_inline void charge(uint64_t *paid_at, uint64_t now, uint64_t price)
{
    *paid_at = (*paid_at > now ? *paid_at : now) + price;
}

static __always_inline uint64_t depth_of(long kernel_stack_size)
{
    return kernel_stack_size > 0 ? kernel_stack_size / sizeof(uint64_t) : 0;
}

static __always_inline uint64_t original_event_id(void *context)
{
    const struct bpf_perf_event_data_kern *data = context;
    struct perf_event *event = BPF_CORE_READ(data, event), *parent = BPF_CORE_READ(event, parent);
    event = parent ? parent : event;
    return BPF_CORE_READ(event, id);
}

struct wanted_copying {
    struct copying *copying;
    const struct wanted_list *list;
};

static long copy_next_wanted(uint64_t index, struct wanted_copying *self)
{
    if (index >= MAX_WANTED)
        return true;
    copy_piece(self->copying, self->list->stretches[index].address,
               self->list->stretches[index].size);
    return false;
}

static __always_inline void copy_wanted(struct copying *copying, uint32_t pid)
{
    struct wanted_copying self = {copying, bpf_map_lookup_elem(&wanted, &pid)};
    if (self.list)
        bpf_loop(self.list->count, copy_next_wanted, &self, 0);
}

/* False if the ring had no room. */
static __always_inline bool take_sample(void *context, struct copy_controls *settings,
                                        enum record_kind kind, bool in_kernel, uint64_t now)
{
    uint64_t *paid_at = bpf_map_lookup_elem(&copy_accounts, &(uint32_t){0});
    struct sample_record *sample = paid_at ? bpf_ringbuf_reserve(&ring, sizeof *sample, 0) : NULL;
    if (!sample)
        return false;
    struct task_struct *task = bpf_get_current_task_btf();
    struct copy_record *copy = &sample->copy;
    copy->header = (struct record_header){now, .kind = kind};
    copy->event = original_event_id(context);
    describe_thread(copy, task, settings);
    sample->polled = kind == RECORD_SWITCH ? what_is_polled(task) : POLLED_UNKNOWN;
    sample->kernel_depth = 0;
    if (in_kernel) {
        copy->flags |= COPY_IN_KERNEL;
        sample->kernel_depth = depth_of(
            bpf_get_stack(context, sample->kernel_frames, sizeof sample->kernel_frames, 0));
    }

    struct copying copying = begin_copying(copy);
    uint64_t most = *paid_at > now + LONGEST_COPY_DEBT ? SHORT_COPY : settings->largest_copy;
    copy_stacks(&copying, task, stack_pointer(copy), most, settings->reach);
    copy_wanted(&copying, copy->pid);
    follow_recipe(&copying, task, copy, most);
    charge(paid_at, now, (bpf_ktime_get_ns() - now) * COPY_TIME_FACTOR);
    return finish_copying(&copying, copy, settings);
}

/* Both return 0, so that the kernel writes no sample of its own. */

SEC("perf_event")
int on_tick(struct user_registers *interrupted)
{
    struct copy_controls *settings = get_controls();
    bool in_kernel = is_in_kernel(interrupted);
    if (settings && !take_sample(interrupted, settings, RECORD_TICK, in_kernel, bpf_ktime_get_ns()))
        __sync_fetch_and_add(&settings->lost, 1);
    return 0;
}

SEC("perf_event")
int on_switch(void *context)
{
    struct copy_controls *settings = get_controls();
    uint32_t account = (uint32_t)bpf_get_current_pid_tgid() % SWITCH_ACCOUNTS;
    uint64_t *paid_at = bpf_map_lookup_elem(&switch_accounts, &account);
    if (!settings || !paid_at)
        return 0;
    uint64_t now = bpf_ktime_get_ns(), period = settings->period;
    if (*paid_at < now + SWITCH_BURST_PERIODS * period)
        charge(paid_at, now, period / SWITCHES_PER_PERIOD);
    else if (period - now % period > period / NEAR_TICK_FRACTION)
        return 0;
    take_sample(context, settings, RECORD_SWITCH, true, now);
    return 0;
}

/* The recorder runs this on one thread at a time, for the registers with which it left its CPU. */
SEC("iter/task")
int describe_offcpu(struct bpf_iter__task *iterator)
{
    struct copy_controls *settings = get_controls();
    struct task_struct *task = iterator->task;
    if (!settings || !task || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        return 0;
    describe_thread(&offcpu.copy, task, settings);
    offcpu.kernel_depth =
        depth_of(bpf_get_task_stack(task, offcpu.kernel_frames, sizeof offcpu.kernel_frames, 0));
    bpf_seq_write(iterator->meta->seq, &offcpu, sizeof offcpu);
    return 0;
}

/* Asking the kernel for a few names is far quicker than reading all of /proc/kallsyms. */
SEC("syscall")
int name_address(struct name_request *request)
{
    static const char format[] = "%ps";
    static uint64_t name[sizeof request->name / sizeof(uint64_t)];
    __u64 address = request->address;
    bpf_snprintf((char *)name, sizeof name, format, &address, sizeof address);
    __builtin_memcpy(&request->name, name, sizeof name);
    return 0;
}
