/*
 * Each of Julia's threads lists the tasks to which it has given a stack. That leaves out those that
 * have not started, and all beyond the 30,000th, which share one stack and are copied out of it
 * when they wait. So the heap's pages for objects of a task's size are searched as well.
 *
 * The layouts are those of julia.h, julia_threads.h and the collector's headers.
 */
#include "runtimes/julia/tasks.h"

#include <elf.h>
#include <inttypes.h>

#include "elf/elf_module.h"
#include "runtimes/julia/context.h"
#include "runtimes/julia/task_waits.h"
#include "runtimes/runtime.h"

#define RUNTIME_LIBRARY "/libjulia-internal"

extern const struct runtime julia_runtime;

enum {
    TASK_QUEUE = 8,
    ROOTS = -16,        /* from `task_thread` */
    PREVIOUS_TASK = -8, /* from `thread_root` */
    ROOT_COUNT_SHIFT = 2,
    STATE_RUNNABLE = 0,
    MAX_THREADS = INT16_MAX,
    MAX_HEAP_PAGES = 1 << 24,
    HEAP_PAGE_BYTES = 16384,
    SEARCHED_WORDS = 512,
    SAVED_REGISTERS_REACH = 512,
    SEARCHED_FRAMES = 6,
    SEARCHES = 32, /* of a heap that is being swept */
    SEARCH_PAUSE_MICROSECONDS = 10000,
};

struct layout {
    int version;
    uint16_t task_cell; /* its size in the heap, with its tag */
    uint16_t task_state, task_thread_id, task_thread, task_context, task_stack;
    bool has_context_on_stack;
    uint16_t thread_tasks, thread_pools, thread_pages, thread_root;
    uint8_t list_count_size;
};

static const struct layout layouts[] = {
    {VERSION(1, 10), 400, 96, 102, 128, 152, 352, false, 104, 728, 3560, 3016, 4},
    {VERSION(1, 12), 240, 56, 144, 168, 192, 200, true, 2624, 336, 1560, 3936, 8},
};

struct task_stack {
    uint64_t start, size;
    uint32_t copied : 31, has_started : 1;
};

/* From `thread_root` on. */
struct thread_stack {
    uint64_t root_task, timings;
    uint64_t shared_end, shared_size;
};

struct heap_page {
    uint64_t next;
    uint8_t pool, flags[3];
    uint16_t counts[3], cell_size, others[4];
    uint64_t start;
};

struct pool {
    uint64_t free_cells, unused_cells, cell_size;
};

struct julia_tasks {
    struct task_list *list;
    struct steady_reader *reader;
    const struct layout *at;
    struct code *library;
    uint64_t nothing, guard;
    uint64_t *threads;
    uint32_t thread_count;
    struct julia_waits waits;
};

static uint64_t symbol_in(const struct code *library, const char *name)
{
    uint64_t address = library ? elf_module_symbol(library->module, name) : 0;
    return address ? address + library->bias : 0;
}

static struct thread_stack stack_of_thread(const struct julia_tasks *self, int16_t id)
{
    struct thread_stack stack = {0};
    if (id >= 0 && (uint32_t)id < self->thread_count)
        steady_peek(self->reader, self->threads[id] + self->at->thread_root, &stack, sizeof stack);
    return stack;
}

static bool is_runtimes(const struct julia_tasks *self, struct walked_frame frame)
{
    return ((const struct code_site *)frame.site)->module == self->library->module;
}

/* The frames of the switch itself differ with the task that came next. */
static void drop_switch(const struct julia_tasks *self, struct walk *walk)
{
    size_t count = 0;
    while (count + 1 < walk->depth && is_runtimes(self, walk->frames[count]))
        count++;
    walk->depth -= count;
    memmove(walk->frames, walk->frames + count, walk->depth * sizeof *walk->frames);
}

/* Where a task's stack is while it runs, and what to add to find it now. */
struct whereabouts {
    struct range stack;
    uint64_t shift;
};

/* Whether one of the innermost functions keeps the value from the collector. */
static bool is_rooted(const struct julia_tasks *self, uint64_t address, struct whereabouts where,
                      uint64_t value)
{
    struct {
        uint64_t count, outer;
    } frame = {.outer = steady_peek_word(self->reader, address + self->at->task_thread + ROOTS)};
    for (int depth = 0; depth < SEARCHED_FRAMES && range_holds(where.stack, frame.outer); depth++) {
        uint64_t start = frame.outer + where.shift;
        if (!steady_peek(self->reader, start, &frame, sizeof frame))
            break;
        for (uint64_t i = 0; i < MIN(frame.count >> ROOT_COUNT_SHIFT, SEARCHED_WORDS); i++)
            if (steady_peek_word(self->reader, start + sizeof frame + i * WORD_SIZE) == value)
                return true;
    }
    return false;
}

/* The scheduler has large frames. Those nearest to Julia's code have saved its registers. */
static uint64_t start_of_search(const struct julia_tasks *self, const struct walk *walk)
{
    size_t last = 0;
    while (last + 1 < walk->depth &&
           !(is_runtimes(self, walk->frames[last]) && !is_runtimes(self, walk->frames[last + 1])))
        last++;
    return MAX(walk->frames[0].sp, walk->frames[last].sp - SAVED_REGISTERS_REACH);
}

static void describe_wait(struct julia_tasks *self, uint64_t address, uint64_t queue,
                          struct whereabouts where, const struct registers *registers,
                          struct task *task)
{
    uint64_t words[REGISTER_COUNT + SEARCHED_WORDS];
    uint64_t sp = start_of_search(self, task->walk);
    size_t count = range_holds(where.stack, sp) ? (where.stack.end - sp) / WORD_SIZE : 0;
    count = MIN(count, SEARCHED_WORDS);
    if (queue == self->nothing ||
        !steady_peek(self->reader, sp + where.shift, words, count * sizeof *words))
        return;
    for (size_t i = 0; i < count; i++)
        if (range_holds(where.stack, words[i]))
            words[i] = 0;
    memcpy(words + count, registers->value, sizeof registers->value);
    julia_describe_wait(&self->waits, queue, is_rooted(self, address, where, queue), words,
                        count + REGISTER_COUNT, task);
}

static void unwind_suspended(struct julia_tasks *self, uint64_t address, struct whereabouts where,
                             struct registers *registers, struct task *task)
{
    uint64_t context = address + self->at->task_context;
    if (self->at->has_context_on_stack)
        context = steady_word(self->reader, context) + where.shift;
    if (!julia_read_context(self->reader, context, self->guard, where.stack, registers)) {
        task->walk->outcome = OUTCOME_RUNTIME_IN_FLUX;
        return;
    }
    /* A thread's first frames lie beyond what Julia takes for the end of its stack. */
    struct range readable = {where.stack.start, where.shift ? where.stack.end : UINT64_MAX};
    task_list_unwind(self->list, registers, true,
                     steady_stack(self->reader, readable, readable.start + where.shift));
}

static bool read_task(void *context, uint64_t address, struct task *task)
{
    struct julia_tasks *self = context;
    const struct layout *at = self->at;
    struct steady_reader *reader = self->reader;
    struct task_stack own;
    uint8_t state;
    int16_t id;
    if (!julia_is_task(reader, address) ||
        !steady_read(reader, address + at->task_state, &state, sizeof state) ||
        state != STATE_RUNNABLE ||
        !steady_read(reader, address + at->task_thread_id, &id, sizeof id) ||
        !steady_read(reader, address + at->task_stack, &own, sizeof own))
        return false;
    uint64_t queue = steady_word(reader, address + TASK_QUEUE);
    bool is_on_thread = steady_word(reader, address + at->task_thread);
    struct thread_stack thread = stack_of_thread(self, id);
    TASK_SAY(task->name, "Task %#" PRIx64, address);
    if (!own.has_started) {
        TASK_SAY(task->state, TASK_UNSTARTED);
        return true;
    }
    /* It gives up its thread a little before it saves its registers. */
    bool is_leaving =
        !is_on_thread && thread.root_task &&
        steady_word(reader, self->threads[id] + at->thread_root + PREVIOUS_TASK) == address;
    if (is_leaving || (is_on_thread && queue == self->nothing)) {
        TASK_SAY(task->state, TASK_RUNNING);
        return id == 0 || address != thread.root_task; /* which is only the thread itself */
    }

    struct whereabouts where = {{own.start, own.start + own.size}};
    if (own.copied) {
        uint64_t size = is_on_thread ? thread.shared_size : own.copied;
        where.stack = (struct range){thread.shared_end - size, thread.shared_end};
        where.shift = is_on_thread ? 0 : own.start - where.stack.start;
    }
    /* A thread that has nothing to do sleeps on the stack of the task that it ran last. */
    struct registers registers = {0};
    if (is_on_thread)
        task_list_unwind_thread(self->list, where.stack);
    else if (own.start)
        unwind_suspended(self, address, where, &registers, task);
    else
        return false; /* the collector has taken its stack */
    TASK_SAY(task->state, is_on_thread && task->walk->depth == 0 ? TASK_RUNNING : "suspended");
    if (task->walk->depth > 0)
        describe_wait(self, address, queue, where, &registers, task);
    drop_switch(self, task->walk);
    return true;
}

static void find_listed(const struct julia_tasks *self, uint64_t thread, GArray *found)
{
    uint64_t list = thread + self->at->thread_tasks, count = 0;
    steady_peek(self->reader, list, &count, self->at->list_count_size);
    uint64_t items = steady_peek_word(self->reader, list + UINT64_C(2) * self->at->list_count_size);
    g_autofree uint64_t *tasks =
        count < MAX_TASKS - found->len
            ? process_copy(self->waits.process, items, count * sizeof *tasks)
            : NULL;
    if (tasks)
        g_array_append_vals(found, tasks, count);
}

static void search_page(const struct julia_tasks *self, uint64_t thread,
                        const struct heap_page *page, GArray *found)
{
    struct pool pool;
    if (!steady_peek(self->reader, thread + self->at->thread_pools + page->pool * sizeof pool,
                     &pool, sizeof pool) ||
        (uint16_t)pool.cell_size != page->cell_size)
        return;
    /* What has yet to be handed out may look like the tasks that were there before. */
    struct range used = {page->start, page->start + HEAP_PAGE_BYTES};
    if (range_holds(used, pool.unused_cells))
        used.end = pool.unused_cells;
    for (uint64_t cell = WORD_SIZE; cell + page->cell_size <= used.end - used.start;
         cell += page->cell_size) {
        uint64_t value = page->start + cell + WORD_SIZE;
        if (found->len < MAX_TASKS - 1 && julia_is_task(self->reader, value))
            g_array_append_val(found, value);
    }
}

static void search_heap(const struct julia_tasks *self, uint64_t thread, GArray *found)
{
    struct heap_page page = {steady_peek_word(self->reader, thread + self->at->thread_pages)};
    uint64_t passed = 0; /* Brent's test for a circle */
    for (uint32_t steps = 1; page.next != passed && steps < MAX_HEAP_PAGES; steps++) {
        if (__builtin_popcount(steps) == 1)
            passed = page.next;
        if (!steady_peek(self->reader, page.next, &page, sizeof page))
            return;
        if (page.cell_size == self->at->task_cell)
            search_page(self, thread, &page, found);
    }
}

static bool is_collecting(const struct julia_tasks *self)
{
    uint32_t flag;
    return PROCESS_READ(self->waits.process, symbol_in(self->library, "jl_gc_running"), &flag) &&
           flag;
}

/* False if the collector may have had some pages off their lists. */
static bool find_tasks(const struct julia_tasks *self, GArray *found)
{
    bool was_collecting = is_collecting(self);
    steady_empty_cache(self->reader);
    g_array_set_size(found, 0);
    for (uint32_t i = 0; i < self->thread_count && found->len < MAX_TASKS - 1; i++) {
        uint64_t root = stack_of_thread(self, (int16_t)i).root_task;
        if (!root)
            continue;
        g_array_append_val(found, root);
        find_listed(self, self->threads[i], found);
        search_heap(self, self->threads[i], found);
    }
    return !was_collecting && !is_collecting(self);
}

/* NULL, or why the tasks cannot be read. */
static const char *prepare(struct julia_tasks *self, int version)
{
    const struct process *process = self->waits.process;
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (layouts[i].version == version)
            self->at = &layouts[i];
    if (!self->at)
        return "unspool reads those of 1.10 and 1.12";
    const struct code *loader = task_list_library(self->list, "/libjulia.so");
    uint64_t threads = symbol_in(self->library, "jl_all_tls_states");
    if (!threads)
        return "its libjulia-internal has been stripped";
    self->nothing = steady_peek_word(self->reader, symbol_in(loader, "jl_nothing"));
    self->guard = steady_peek_word(self->reader, process_auxiliary(process, AT_RANDOM) + WORD_SIZE);
    uint32_t count = steady_peek_word(self->reader, symbol_in(loader, "jl_n_threads"));
    count = MIN(count, MAX_THREADS);
    self->threads = process_copy(process, steady_peek_word(self->reader, threads),
                                 count * sizeof *self->threads);
    self->thread_count = self->threads ? count : 0;
    return self->nothing && julia_is_task(self->reader, stack_of_thread(self, 0).root_task)
               ? NULL
               : "it is still starting, or this build lays them out in another way";
}

static void add_tasks(struct julia_tasks *self, struct source *source)
{
    static const struct task_kind kind = {"Julia task", read_task};
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    int searches = 0;
    for (; searches < SEARCHES && !find_tasks(self, found); searches++)
        g_usleep(SEARCH_PAUSE_MICROSECONDS);
    if (searches == SEARCHES)
        source_notice(source, "Julia kept collecting garbage, so some tasks may be left out");
    task_list_add_all(self->list, &kind, self, found);
}

void julia_list_tasks(struct source *source, struct task_list *list)
{
    g_autoptr(GHashTable) types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(Code) library = task_list_library(list, RUNTIME_LIBRARY);
    if (!library)
        return;
    struct steady_reader *reader = task_list_reader(list);
    struct julia_tasks self = {list, reader, .library = code_ref(library),
                               .waits = {source_process(source), reader, types}};
    int version = version_after("\\.so\\.", library->module->path);
    const char *obstacle = prepare(&self, version);
    if (obstacle) {
        g_autofree char *number = runtime_spell_version(&julia_runtime, version);
        source_notice(source, "the tasks of Julia %s are not listed: %s", number, obstacle);
    } else {
        add_tasks(&self, source);
    }
    g_free(self.threads);
}
