/*
 * Small objects come from a thread's pools, one for each size, which fill the gaps of swept pages
 * and then take new ones. All others, and the contents of arrays, come from posix_memalign().
 * Either can happen a hundred thousand times a second, so both go by the counters that @allocated
 * adds up.
 */
#include "code/allocator.h"

#include "runtimes/julia/objects.h"
#include "runtimes/julia/pool_code.h"
#include "runtimes/runtime.h"

enum {
    PAGE_OF_POOL = 16 << 10,
    POOL_OBJECT_SIZE = 16, /* the offsets of that in a pool, */
    PAGE_OBJECT_SIZE = 18, /* and in what a page's first word points to */
    COLLECTOR_BITS = 3,
    MAX_STATE_SIZE = 16 << 10,
    MAX_THREADS = 4096,
    MAX_SMALL_TAG = 64 << 4,
    MAX_POOL_OBJECT = 2032,
    USUAL_OBJECT = 48,
    MEAN_MEMORY = 16, /* readings */
};

/* The words of a thread's jl_thread_gc_num_t. A collection resets them. */
enum {
    ALL_BYTES,
    POOL_BYTES, /* in those versions that count them */
    MALLOC_CALLS,
    REALLOC_CALLS,
    POOL_CALLS,
    BIG_CALLS,
};

/* The words of the process's jl_gc_num_t. Before 1.10 the interval is one later. */
enum {
    BYTES_SINCE_COLLECTION,
    DEFERRED_BYTES,
    INTERVAL = 10,
};

struct julia_heap {
    struct source source;
    uint64_t add_page, live_bytes, totals, is_running, states, state_count; /* addresses */
    int interval_word;
    bool has_read_code;
    struct range small_alloc; /* in the library */
    struct pool_code code;
};

/* What a tally remembers. */
enum {
    MEAN_SMALL,
    MEAN_LARGE
};

struct change {
    struct allocation_tally pages, large;
};

static double growth(const struct allocation_counters *before,
                     const struct allocation_counters *after, int word)
{
    return (double)(int64_t)(after->words[word] - before->words[word]);
}

static void update_mean(double *mean, double bytes, double count)
{
    if (count > 0)
        *mean += (bytes / count - *mean) / (*mean > 0 ? MEAN_MEMORY : 1);
}

/* Early releases of 1.10 count freed bytes there. Pools hold objects of 8 to 2,032 bytes. */
static bool is_pool_count(const struct allocation_counters *before,
                          const struct allocation_counters *after)
{
    double bytes = growth(before, after, POOL_BYTES), objects = growth(before, after, POOL_CALLS);
    return bytes >= objects * WORD_SIZE && bytes <= objects * MAX_POOL_OBJECT;
}

/* Where the counters do not tell how many bytes some objects had, those are as large as of late. */
static struct change compare(const struct allocation_counters *before,
                             const struct allocation_counters *after, double means[2])
{
    double all = growth(before, after, ALL_BYTES);
    bool was_reset = all < 0, counts_pool_bytes = is_pool_count(before, after);
    for (int word = MALLOC_CALLS; word <= BIG_CALLS; word++)
        was_reset |= growth(before, after, word) < 0;
    const struct allocation_counters *since = was_reset ? &(struct allocation_counters){0} : before;
    double objects = growth(since, after, POOL_CALLS);
    double large_calls =
        MAX(growth(since, after, MALLOC_CALLS) + growth(since, after, REALLOC_CALLS) +
                growth(since, after, BIG_CALLS),
            0);
    double small = objects * (means[MEAN_SMALL] ?: USUAL_OBJECT);
    double large = large_calls * means[MEAN_LARGE];
    if (!was_reset) {
        if (large_calls == 0 || counts_pool_bytes) {
            small = large_calls == 0 ? all : growth(before, after, POOL_BYTES);
            update_mean(&means[MEAN_SMALL], CLAMP(small, 0, all), objects);
        }
        small = CLAMP(small, 0, all);
        large = all - small;
        update_mean(&means[MEAN_LARGE], large, large_calls);
    }
    return (struct change){{small / PAGE_OF_POOL, small}, {large_calls, large}};
}

static struct allocation_tally tally_pages(const struct allocation_counters *before,
                                           const struct allocation_counters *after, double means[2])
{
    return compare(before, after, means).pages;
}

static struct allocation_tally tally_large(const struct allocation_counters *before,
                                           const struct allocation_counters *after, double means[2])
{
    return compare(before, after, means).large;
}

static uint16_t read_size(const struct process *process, uint64_t address)
{
    uint16_t size = 0;
    PROCESS_READ(process, address, &size);
    return size;
}

/* Those of a page's objects that are neither marked nor old have come since it was swept. */
static uint64_t page_bytes(const struct slow_call *call)
{
    if (call->snapshot->registers.value[REGISTER_PC] == call->path->address)
        return PAGE_OF_POOL;
    struct process thread = {call->snapshot->pid, call->snapshot->tid};
    uint64_t page[PAGE_OF_POOL / WORD_SIZE], bytes = 0;
    if (!PROCESS_READ(&thread, slow_call_operand(call), &page))
        return 0;
    size_t size = read_size(&thread, page[0] + PAGE_OBJECT_SIZE), words = size / WORD_SIZE;
    for (size_t header = 1; words > 0 && header + words <= G_N_ELEMENTS(page); header += words)
        bytes += page[header] & COLLECTOR_BITS ? 0 : size;
    return bytes;
}

static uint32_t count_threads(const struct julia_heap *self)
{
    uint32_t count = 0;
    PROCESS_READ(source_process(&self->source), self->state_count, &count);
    return MIN(count, MAX_THREADS);
}

/* Some may be 0. */
static uint64_t *copy_states(const struct julia_heap *self, uint32_t *count)
{
    const struct process *process = source_process(&self->source);
    *count = count_threads(self);
    return process_copy(process, julia_field(process, self->states, 0),
                        (uint64_t)*count * WORD_SIZE);
}

/* False unless it shows where a thread's counters are. */
static bool read_code(struct julia_heap *self)
{
    const struct source *source = &self->source;
    if (!self->has_read_code) {
        struct module *library = source->library->module;
        uint64_t function = source_symbol(source, "ijl_gc_small_alloc")
                                ?: source_symbol(source, "ijl_gc_pool_alloc");
        if (function &&
            module_function(library, function - source->library->bias, &self->small_alloc))
            self->code = julia_read_pool_code(&(struct code_reader){library->ops->read, library},
                                              self->small_alloc.start);
        self->has_read_code = true;
    }
    return self->code.pool_calls == self->code.all_bytes + POOL_CALLS * WORD_SIZE;
}

static uint64_t page_end(const struct julia_heap *self)
{
    return self->code.page_end ? self->code.page_end + self->source.library->bias : 0;
}

static int find_paths(struct source *source, struct slow_path *paths)
{
    struct julia_heap *self = (struct julia_heap *)source;
    self->add_page = source_symbol(source, "gc_add_page");
    if (!self->add_page || !read_code(self))
        return 0;
    if (count_threads(self) == 0)
        return NOT_STARTED;
    paths[0] = (struct slow_path){self->add_page,       page_bytes,   self->code.page_register,
                                  .tally = tally_pages, PAGE_OF_POOL, page_end(self)};
    paths[1] = (struct slow_path){source_import(source, "posix_memalign"), slow_call_operand,
                                  REGISTER_ARGUMENT_3, true, tally_large};
    return 1 + (paths[1].address != 0);
}

/* In the pools' code, some register points into the thread's state. */
static uint64_t find_counters(struct source *source, const struct snapshot *snapshot)
{
    const struct julia_heap *self = (struct julia_heap *)source;
    uint64_t pc = snapshot->registers.value[REGISTER_PC], state = 0;
    if (pc != self->add_page && pc != page_end(self))
        return 0;
    uint64_t inside = pc == self->add_page ? ARGUMENT(snapshot, 1)
                                           : snapshot->registers.value[self->code.state_register];
    uint32_t count;
    g_autofree uint64_t *states = copy_states(self, &count);
    for (uint32_t i = 0; states && i < count; i++)
        if (inside - states[i] < MAX_STATE_SIZE)
            state = MAX(state, states[i]);
    return state ? state + self->code.all_bytes : 0;
}

/* Compiled code passes the type since 1.11. The commonest types go by small numbers. */
static char *read_type(const struct julia_heap *self, const struct snapshot *snapshot,
                       const struct location *allocator)
{
    const struct source *source = &self->source;
    if (self->code.type_register < 0 || allocator->module != source->library->module ||
        !range_holds(self->small_alloc, allocator->address))
        return NULL;
    uint64_t type = snapshot->registers.value[self->code.type_register];
    if (type < MAX_SMALL_TAG)
        type = julia_field(source_process(source), source_symbol(source, "ijl_small_typeof") + type,
                           0);
    return julia_type(source_process(source), type);
}

static bool read_call(struct source *source, const struct snapshot *snapshot,
                      const struct stack *stack, struct allocated_object *object)
{
    const struct julia_heap *self = (struct julia_heap *)source;
    const struct process *process = source_process(source);
    uint64_t pc = snapshot->registers.value[REGISTER_PC];
    bool is_new_page = pc == self->add_page;
    if (is_new_page) {
        object->size = read_size(process, ARGUMENT(snapshot, 1) + POOL_OBJECT_SIZE);
    } else if (pc == page_end(self)) {
        uint64_t page = snapshot->registers.value[self->code.page_register];
        object->size = read_size(process, julia_field(process, page, 0) + PAGE_OBJECT_SIZE);
    } else {
        object->size = ARGUMENT(snapshot, 3);
    }
    if (stack->depth > is_new_page)
        object->type = read_type(self, snapshot, &stack->frames[is_new_page]);
    return true;
}

/* As Base.gc_live_bytes(). A collection sets each thread's count to minus the interval. */
static uint64_t heap_size(struct source *source)
{
    struct julia_heap *self = (struct julia_heap *)source;
    const struct process *process = source_process(source);
    uint64_t bytes, totals[INTERVAL + 2];
    if (!read_code(self) || !PROCESS_READ(process, self->live_bytes, &bytes) ||
        !PROCESS_READ(process, self->totals, &totals))
        return 0;
    uint64_t left = bytes;
    bytes += totals[BYTES_SINCE_COLLECTION] + totals[DEFERRED_BYTES];
    uint32_t count;
    g_autofree uint64_t *states = copy_states(self, &count);
    for (uint32_t i = 0; states && i < count; i++)
        if (states[i])
            bytes += julia_field(process, states[i] + self->code.all_bytes, 0) +
                     totals[self->interval_word];
    bool is_collecting = julia_field(process, self->live_bytes, 0) != left ||
                         (uint32_t)julia_field(process, self->is_running, 0);
    return is_collecting ? 0 : MAX((int64_t)bytes, 0);
}

static bool open_heap(struct source *source)
{
    struct julia_heap *self = (struct julia_heap *)source;
    const char *path = source->library->module->path;
    if (!strstr(path, "/libjulia-internal"))
        return false;
    self->live_bytes = source_symbol(source, "live_bytes");
    self->is_running = source_symbol(source, "jl_gc_running");
    self->states = source_symbol(source, "jl_all_tls_states");
    self->state_count = source_symbol(source, "jl_all_tls_states_size");
    self->totals = source_symbol(source, "gc_num");
    self->interval_word = INTERVAL + (version_after("\\.so\\.", path) == VERSION(1, 9));
    return true;
}

const struct source_type julia_heap_source = {
    .size = sizeof(struct julia_heap),
    .rank = RANK_OWN_FRAMES,
    .open = open_heap,
    .heap_size = heap_size,
    .allocator = &(const struct allocator){"Julia's heap", find_paths, read_call, find_counters},
    .is_interpreter = true, /* it may run from its images alone */
};
