/*
 * For BPF programs: follows a recipe (unwind/recipe.h) through the current thread's memory.
 *
 * The walk is depth first, one structure for each turn of a loop. All its state is in a map, which
 * keeps the verifier's work small and the program within its 512 bytes of stack. One map for each
 * CPU is enough, since the kernel never lets one perf event's program interrupt another's.
 *
 * The parts are small and many, so they go to the ring in batches.
 */
#pragma once

#include "capture/bpf/copy.h"
#include "unwind/recipe.h"

enum {
    MAX_RECIPES = 256,
    MAX_PENDING = 64,
    MAX_TURNS = 1 << 17,
    VISITED_BITS = 10,
    FULL_BATCH = 8192,
    STEP_BITS = 8,              /* above them, a search of an array has the tag that it looks for */
    FORKED_WITHOUT_EXEC = 0x40, /* among a task's flags */
};

/* By pid, and under FIRST_RECIPE for every other process. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_RECIPES);
    __type(key, uint32_t);
    __type(value, struct recipe);
} recipes SEC(".maps");

struct pending {
    uint64_t address;
    uint32_t step, size; /* only a run and a search have a size */
};

struct recipe_walk {
    uint64_t thread_pointer, sp, stack_top;
    int64_t budget; /* in bytes; negative once the walk is given up */
    uint64_t pending_count, batch_size, batches_sent;
    struct pending pending[MAX_PENDING];
    uint64_t visited[1 << VISITED_BITS];
    struct record_header header; /* with what follows, a RECORD_HEAP */
    uint8_t batch[FULL_BATCH + sizeof(struct heap_part) + PAGE_BYTES];
};

_Static_assert(sizeof(struct recipe_walk) <= MAX_RECORD, "a batch is the largest record");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct recipe_walk);
} recipe_walks SEC(".maps");

struct following {
    struct recipe_walk *walk;
    const struct recipe *recipe;
};

/* For a power of two. The compiler must not drop a bound that only the verifier needs. */
static __always_inline uint64_t bounded(uint64_t value, const uint64_t limit)
{
    barrier_var(value);
    return value & (limit - 1);
}

static __always_inline void push(struct recipe_walk *walk, struct pending next)
{
    walk->pending[bounded(walk->pending_count++, MAX_PENDING)] = next;
}

/* A collision only has something copied twice. The time makes earlier samples' entries differ. */
static __always_inline bool is_first_visit(struct recipe_walk *walk, struct pending next)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t hash = (next.address * (RECIPE_RUN + 1) + next.step) * golden_ratio;
    uint64_t *entry = &walk->visited[hash >> (64 - VISITED_BITS)], old = *entry;
    *entry = hash ^ walk->header.time;
    return *entry != old;
}

static __always_inline void send_batch(struct recipe_walk *walk)
{
    uint64_t size = walk->batch_size;
    barrier_var(size);
    if (size > sizeof walk->batch ||
        bpf_ringbuf_output(&ring, &walk->header, sizeof walk->header + size, BPF_RB_NO_WAKEUP) != 0)
        walk->budget = -1;
    else
        walk->batches_sent++;
    walk->batch_size = 0;
}

/* Reads into the end of the batch, which does not yet keep it. NULL if it is not in memory. */
static __always_inline struct heap_part *read_part(struct recipe_walk *walk, uint64_t address,
                                                   uint64_t size)
{
    struct heap_part *part = (void *)&walk->batch[bounded(walk->batch_size, FULL_BATCH)];
    *part = (struct heap_part){address, size};
    walk->budget -= (int64_t)(sizeof *part + size);
    barrier_var(size);
    return size <= PAGE_BYTES && bpf_probe_read_user(part->bytes, size, (void *)address) == 0
               ? part
               : NULL;
}

/* A page at a time, since its length may be a guess that reaches into one that is missing. */
static __always_inline void copy_run(struct recipe_walk *walk, struct pending run)
{
    uint64_t size = PAGE_BYTES - run.address % PAGE_BYTES;
    if (size < run.size)
        push(walk, (struct pending){run.address + size, RECIPE_RUN, run.size - size});
    else
        size = run.size;
    if (read_part(walk, run.address, size))
        walk->batch_size += heap_part_size(size);
}

/* One word for each turn, so that however many match, few are pending. */
static __always_inline void search_array(struct recipe_walk *walk, struct pending rest)
{
    uint64_t value = 0;
    if (rest.size < sizeof value ||
        bpf_probe_read_user(&value, sizeof value, (void *)rest.address) != 0)
        return;
    walk->budget -= (int64_t)sizeof value;
    push(walk, (struct pending){rest.address + sizeof value, rest.step, rest.size - sizeof value});
    if (value >> RECIPE_TAG_SHIFT == rest.step >> STEP_BITS)
        push(walk,
             (struct pending){value & ((UINT64_C(1) << RECIPE_TAG_SHIFT) - 1), (uint8_t)rest.step});
}

static __always_inline uint64_t field(const struct heap_part *part, const struct recipe_step *step,
                                      uint64_t offset)
{
    return *(const uint64_t *)&part->bytes[bounded(offset - step->from, RECIPE_LARGEST_STEP)];
}

static __always_inline bool passes(const struct recipe_walk *walk, const struct recipe_link *link,
                                   uint64_t value)
{
    switch (link->test) {
    case TEST_BITS_ARE:
        return (value & link->mask) == link->bits;
    case TEST_BITS_ARE_NOT:
        return (value & link->mask) != link->bits;
    case TEST_IS_THREAD_POINTER:
        return value == walk->thread_pointer;
    case TEST_IS_IN_STACK:
        return value - walk->sp < walk->stack_top - walk->sp;
    default:
        return true;
    }
}

static __always_inline void follow_link(struct recipe_walk *walk, const struct heap_part *part,
                                        const struct recipe_step *step,
                                        const struct recipe_link *link)
{
    if (!passes(walk, link, field(part, step, link->tested)))
        return;
    uint64_t address = link->kind != LINK_WITHIN ? field(part, step, link->offset)
                                                 : part->address - step->from + link->offset;
    if (address < PAGE_BYTES)
        return;
    if (link->kind == LINK_TAGGED) {
        uint64_t size = field(part, step, link->length) - address + link->extra;
        size = size < RECIPE_LONGEST_RUN ? size : RECIPE_LONGEST_RUN;
        push(walk, (struct pending){address, link->mask << STEP_BITS | link->step, size});
        push(walk, (struct pending){address, RECIPE_RUN, size});
        return;
    }
    address -= link->back;
    uint64_t length = field(part, step, link->length);
    uint64_t size = link->kind == LINK_SPAN ? length - address : length * link->unit + link->extra;
    push(walk, (struct pending){address, link->step,
                                size < RECIPE_LONGEST_RUN ? size : RECIPE_LONGEST_RUN});
}

static __always_inline void copy_structure(struct recipe_walk *walk, uint64_t address,
                                           const struct recipe_step *step)
{
    struct heap_part *part = read_part(walk, address + step->from, step->to - step->from);
    if (!part)
        return;
    part->mark = step->mark;
    part->offset = step->from;
    if (!step->is_passed)
        walk->batch_size += heap_part_size(part->size);
    for (unsigned i = 0; i < RECIPE_LINKS && i < step->link_count; i++)
        follow_link(walk, part, step, &step->links[i]);
}

static long take_turn(uint32_t index __attribute__((unused)), struct following *self)
{
    struct recipe_walk *walk = self->walk;
    if (walk->pending_count == 0 || walk->pending_count > MAX_PENDING || walk->budget < 0)
        return true;
    struct pending next = walk->pending[bounded(--walk->pending_count, MAX_PENDING)];
    if (next.step == RECIPE_RUN)
        copy_run(walk, next);
    else if (next.step >> STEP_BITS)
        search_array(walk, next);
    else if (is_first_visit(walk, next))
        copy_structure(walk, next.address, &self->recipe->steps[bounded(next.step, RECIPE_STEPS)]);
    if (walk->batch_size >= FULL_BATCH)
        send_batch(walk);
    return false;
}

static long push_start(uint32_t index, struct following *self)
{
    const struct recipe_start *start = &self->recipe->starts[bounded(index, RECIPE_STARTS)];
    uint64_t base = start->is_from_thread_pointer ? self->walk->thread_pointer : 0;
    if (base + start->address >= PAGE_BYTES)
        push(self->walk, (struct pending){base + start->address, start->step});
    return false;
}

/* A forked child has its parent's addresses, and is at work before the recorder hears of it. */
static __always_inline const struct recipe *find_recipe(struct task_struct *task, uint32_t pid)
{
    const struct recipe *recipe = bpf_map_lookup_elem(&recipes, &pid);
    const struct copy_controls *settings = get_controls();
    if (!recipe && settings && (BPF_CORE_READ(task, group_leader, flags) & FORKED_WITHOUT_EXEC)) {
        pid = id_for_recorder(BPF_CORE_READ(task, real_parent, group_leader), settings);
        recipe = bpf_map_lookup_elem(&recipes, &pid);
    }
    return recipe ?: bpf_map_lookup_elem(&recipes, &(uint32_t){FIRST_RECIPE});
}

/* Reads about `most` bytes at most. */
static __always_inline void follow_recipe(struct copying *copying, struct task_struct *task,
                                          const struct copy_record *copy, uint64_t most)
{
    struct following self = {bpf_map_lookup_elem(&recipe_walks, &(uint32_t){0}),
                             find_recipe(task, copy->pid)};
    struct recipe_walk *walk = self.walk;
    if (!walk || !self.recipe || !(copy->flags & COPY_HAS_REGISTERS))
        return;
    walk->thread_pointer = THREAD_POINTER(task);
    walk->sp = stack_pointer(copy);
    walk->stack_top =
        nearer_above(walk->sp, BPF_CORE_READ(task, mm, start_stack), walk->thread_pointer);
    walk->budget = (int64_t)most;
    walk->pending_count = walk->batch_size = walk->batches_sent = 0;
    walk->header = (struct record_header){copy->header.time, copy->header.tid, RECORD_HEAP};

    bpf_loop(self.recipe->start_count, push_start, &self, 0);
    bpf_loop(MAX_TURNS, take_turn, &self, 0);
    if (walk->batch_size > 0)
        send_batch(walk);
    copying->piece_count += walk->batches_sent;
    copying->flags |=
        walk->pending_count == 0 && walk->budget >= 0 ? COPY_HAS_HEAP : COPY_HEAP_WAS_CUT;
}
