/*
 * asyncio.tasks keeps a weak set of the tasks of every loop, except those that task_lists.h finds.
 * A task has a coroutine, and one that is suspended has what it awaits on top of its frame's stack
 * of values, and so on down to a future.
 *
 * The layouts are those of CPython's genobject.h, pycore_frame.h and _asynciomodule.c, of which its
 * table of offsets says nothing.
 */
#include "runtimes/cpython/asyncio.h"

#include <inttypes.h>

#include "runtimes/cpython/code.h"
#include "runtimes/cpython/lines.h"
#include "runtimes/cpython/objects.h"
#include "runtimes/cpython/task_lists.h"

enum {
    MAX_INTERPRETERS = 256,
    INTERPRETER_WORDS = 2048, /* among which is sys.modules */
    MAX_BASES = 32,
    MAX_TYPES = 1 << 12,
    FRAME_STACK_TOP = 64,        /* a count or, since 3.14, an address */
    RESUME_AFTER_YIELD_FROM = 2, /* or, after an await, 3 */
    RESUME_PLACE_MASK = 3,
    NAMED_CHILDREN = 3,
    IS_LINKED = 1, /* added to the address of a task itself, among those of weak references */
};

/* Offsets, less any extra header, as are those of a struct task_layout. */
enum {
    TYPE_SIZE = 32,
    TYPE_BASE = 256,
    FIRST_FIELD = 16, /* a module's dictionary, a weak reference's object, a wrapper's generator */
    SET_MASK = 32,
    SET_TABLE = 40,
    LIST_ITEMS = 24,
};

struct task_layout {
    uint16_t task_size, future_state, task_future, task_coroutine, task_name;
    uint16_t generator_state, generator_frame;
    int8_t created, running; /* the states between these are those of a suspended generator */
    bool points_at_resume;   /* a suspended frame's instruction is the one after its yield */
    uint8_t above_awaited;   /* values on its stack */
};

static const struct task_layout task_layouts[] = {
    [11] = {176, 88, 128, 136, 144, 75, 80, -2, 0},
    [12] = {176, 88, 128, 136, 144, 67, 72, -2, 0},
    [13] = {144, 96, 112, 120, 128, 67, 72, -3, 0, true},
    [14] = {168, 104, 120, 128, 136, 67, 72, -3, 0, true},
    [15] = {168, 104, 120, 128, 136, 67, 72, 0, 4, true, 1},
};

enum kind {
    KIND_OTHER,
    KIND_GENERATOR,
    KIND_WRAPPER,
    KIND_FUTURE_ITERATOR,
    KIND_FUTURE,
    KIND_TASK,
    KIND_PURE_TASK,    /* written in Python, with attributes for fields */
    KIND_FOREIGN_TASK, /* one of another size than is known */
};

struct type {
    enum kind kind;
    char name[64];
};

struct asyncio {
    struct source *source;
    struct steady_reader *reader;
    struct cpython_objects objects;
    const struct task_layout *at;
    struct cpython_codes *codes;
    GHashTable *types;
    GArray *frames; /* of struct cpython_frame, outermost first */
    bool has_foreign_tasks;
};

static uint64_t field(const struct asyncio *self, uint64_t object, size_t offset)
{
    return object + cpython_extra_header(self->objects.at) + offset;
}

static uint64_t read_field(const struct asyncio *self, uint64_t object, size_t offset)
{
    return steady_word(self->reader, field(self, object, offset));
}

static bool has_known_size(const struct asyncio *self, uint64_t task_type)
{
    const struct cpython_layout *at = self->objects.at;
    size_t extra = cpython_extra_header(at);
    size_t thread_id = extra && at->minor >= 14 ? WORD_SIZE : 0;
    return steady_peek_word(self->reader, field(self, task_type, TYPE_SIZE)) ==
           extra + self->at->task_size + thread_id;
}

static void read_type_name(const struct asyncio *self, uint64_t type, char *name, size_t room)
{
    uint64_t address = steady_peek_word(self->reader, type + self->objects.at->type_name);
    size_t size = 0;
    while (size + 1 < room && steady_peek(self->reader, address + size, &name[size], 1) &&
           name[size])
        size++;
    name[size] = '\0';
}

static enum kind kind_of_type(const struct asyncio *self, uint64_t type)
{
    static const struct type known[] = {
        {KIND_GENERATOR, "coroutine"},           {KIND_GENERATOR, "generator"},
        {KIND_GENERATOR, "async_generator"},     {KIND_WRAPPER, "coroutine_wrapper"},
        {KIND_WRAPPER, "async_generator_asend"}, {KIND_WRAPPER, "async_generator_athrow"},
        {KIND_WRAPPER, "anext_awaitable"},       {KIND_FUTURE_ITERATOR, "_asyncio.FutureIter"},
        {KIND_FUTURE, "_asyncio.Future"},        {KIND_TASK, "_asyncio.Task"},
    };
    enum kind kind = KIND_OTHER;
    for (int depth = 0; type && depth < MAX_BASES; depth++) {
        char name[sizeof known->name];
        read_type_name(self, type, name, sizeof name);
        for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
            if (g_str_equal(name, known[i].name))
                return known[i].kind == KIND_TASK && !has_known_size(self, type) ? KIND_FOREIGN_TASK
                                                                                 : known[i].kind;
        if (g_str_equal(name, "Task"))
            kind = KIND_PURE_TASK;
        type = steady_peek_word(self->reader, field(self, type, TYPE_BASE));
    }
    return kind;
}

static const struct type *type_of(struct asyncio *self, uint64_t object)
{
    static const struct type unknown = {KIND_OTHER, "object"};
    uint64_t address = steady_word(self->reader, object + self->objects.at->object_type);
    struct type *type = g_hash_table_lookup(self->types, GSIZE_TO_POINTER(address));
    if (type || !address || g_hash_table_size(self->types) == MAX_TYPES)
        return type ?: &unknown;
    type = g_new(struct type, 1);
    type->kind = kind_of_type(self, address);
    read_type_name(self, address, type->name, sizeof type->name);
    g_hash_table_insert(self->types, GSIZE_TO_POINTER(address), type);
    return type;
}

static bool is_task(const struct type *type)
{
    return type->kind == KIND_TASK || type->kind == KIND_PURE_TASK;
}

static bool is_none(struct asyncio *self, uint64_t object)
{
    return g_str_equal(type_of(self, object)->name, "NoneType");
}

static uint64_t attribute(const struct asyncio *self, uint64_t object, const char *name)
{
    return steady_word(self->reader, cpython_attribute_slot(&self->objects, object, name));
}

/* 0 for None. */
static uint64_t task_field(struct asyncio *self, uint64_t task, uint16_t offset, const char *name)
{
    uint64_t value = type_of(self, task)->kind == KIND_TASK ? read_field(self, task, offset)
                                                            : attribute(self, task, name);
    return is_none(self, value) ? 0 : value;
}

/* Since 3.12, a task that has been given no name has only its number. */
static void append_name(struct asyncio *self, uint64_t task, char *text)
{
    uint64_t name = task_field(self, task, self->at->task_name, "_name");
    g_autofree char *given = cpython_string(&self->objects, name);
    if (!given)
        given = g_str_equal(type_of(self, name)->name, "int")
                    ? g_strdup_printf("Task-%" PRIu32, cpython_first_digit(&self->objects, name))
                    : g_strdup_printf("Task %#" PRIx64, task);
    g_strlcat(text, given, MAX_TASK_TEXT);
}

static bool is_pending(struct asyncio *self, uint64_t future)
{
    enum kind kind = type_of(self, future)->kind;
    uint32_t state;
    if (kind == KIND_TASK || kind == KIND_FUTURE)
        return steady_read(self->reader, field(self, future, self->at->future_state), &state,
                           sizeof state) &&
               state == 0;
    /* Until it ends, a future in Python has only its class's state. */
    g_autofree char *word = cpython_string(&self->objects, attribute(self, future, "_state"));
    return !word || g_str_equal(word, "PENDING");
}

/* How many values a frame has, with its variables. Negative while it runs. */
static int64_t count_values(const struct asyncio *self, uint64_t frame)
{
    const struct cpython_layout *at = self->objects.at;
    uint64_t top = steady_word(self->reader, frame + FRAME_STACK_TOP);
    return at->minor < 14 ? (int32_t)top : (int64_t)(top - frame - at->frame_locals) / WORD_SIZE;
}

static uint64_t read_value(const struct asyncio *self, uint64_t frame, uint64_t index)
{
    return cpython_untagged(
        steady_word(self->reader, frame + self->objects.at->frame_locals + index * WORD_SIZE));
}

/* Appends the generator's frame, and finds what it awaits, or 0. False if it is in motion. */
static bool take_frame(struct asyncio *self, uint64_t generator, bool has_started,
                       uint64_t *awaited)
{
    const struct cpython_layout *at = self->objects.at;
    uint64_t address = field(self, generator, self->at->generator_frame);
    struct cpython_frame frame = {
        address, cpython_untagged(steady_word(self->reader, address + at->frame_code)),
        steady_word(self->reader, address + at->frame_instruction), true,
        at->frame_copy ? (uint32_t)steady_word(self->reader, address + at->frame_copy) : 0};
    g_array_append_val(self->frames, frame);
    uint8_t resume[CODE_UNIT];
    int64_t top = count_values(self, address);
    *awaited = 0;
    if (!has_started || top <= self->at->above_awaited ||
        !steady_peek(self->reader, frame.instruction + (self->at->points_at_resume ? 0 : CODE_UNIT),
                     resume, sizeof resume) ||
        (resume[1] & RESUME_PLACE_MASK) < RESUME_AFTER_YIELD_FROM)
        return top >= 0;
    *awaited = read_value(self, address, top - 1 - self->at->above_awaited);
    return !is_none(self, *awaited); /* which has been sent to it */
}

/* Fills `frames`. Sets the task's state, unless that depends on what they are waiting for. */
static void follow_awaits(struct asyncio *self, uint64_t object, struct task *task)
{
    g_array_set_size(self->frames, 0);
    for (int steps = 0; object; steps++) {
        const struct type *type = type_of(self, object);
        int8_t state = self->at->running;
        if (steps == MAX_FRAMES) {
            TASK_SAY(task->state, "awaiting more coroutines than can be shown");
            return;
        }
        if (type->kind == KIND_WRAPPER) {
            object = read_field(self, object, FIRST_FIELD);
            continue;
        }
        if (type->kind != KIND_GENERATOR) {
            if (type->kind != KIND_FUTURE_ITERATOR)
                TASK_SAY(task->state, "waiting inside %s, whose frames are not read", type->name);
            return;
        }
        steady_read(self->reader, field(self, object, self->at->generator_state), &state,
                    sizeof state);
        if (state >= self->at->running || state < self->at->created ||
            !take_frame(self, object, state != self->at->created, &object)) {
            g_array_set_size(self->frames, 0);
            TASK_SAY(task->state, TASK_RUNNING);
            return;
        }
        if (state == self->at->created)
            TASK_SAY(task->state, TASK_UNSTARTED);
    }
}

static void name_frames(struct asyncio *self, struct walk *walk)
{
    cpython_codes_begin(self->codes, self->frames);
    for (guint i = self->frames->len; i-- > 0;) {
        struct cpython_place place;
        if (!cpython_codes_locate(self->codes,
                                  &g_array_index(self->frames, struct cpython_frame, i), &place)) {
            walk->outcome = OUTCOME_RUNTIME_IN_FLUX;
            return;
        }
        walk->frames[walk->depth++] =
            (struct walked_frame){source_frame(self->source, place.function, place.line)};
    }
}

/* asyncio's locks, queues and timers all wait on a plain future, and only their frames tell. */
static bool describe_by_frame(struct asyncio *self, struct task *task)
{
    static const struct {
        const char *prefix, *what;
    } functions[] = {
        {"sleep", "a timer"},
        {"_wait", "tasks"},
        {"BaseSelectorEventLoop.sock_", "a socket"},
        {"BaseSelectorEventLoop._sock_", "a socket"},
        {"FlowControlMixin.", "StreamWriter"},
        {"BaseSubprocessTransport.", "a child process"},
    };
    for (size_t i = 0; i < task->walk->depth; i++) {
        struct module *function = ((const struct code_site *)task->walk->frames[i].site)->module;
        if (!strstr(function->path, "/asyncio/"))
            return false;
        if (g_str_has_suffix(function->path, "/futures.py"))
            continue;
        g_autofree char *name = function->ops->name(function, 0);
        for (size_t j = 0; j < G_N_ELEMENTS(functions); j++)
            if (g_str_has_prefix(name, functions[j].prefix) && !g_str_has_prefix(name, "_wait_"))
                return TASK_SAY(task->state, "waiting on %s", functions[j].what);
        int length = (int)strcspn(name, ".");
        if (!name[length] || strstr(name, "EventLoop."))
            return false;
        uint64_t frame =
            g_array_index(self->frames, struct cpython_frame, self->frames->len - 1 - i).address;
        uint64_t owner = read_value(self, frame, 0);
        const char *type = type_of(self, owner)->name;
        if (!g_str_equal(type, "cell"))
            TASK_SAY(task->detail, "%s %#" PRIx64, type, owner);
        return TASK_SAY(task->state, "waiting on %.*s", length, name);
    }
    return false;
}

static void name_children(struct asyncio *self, uint64_t list, char *text)
{
    uint64_t count = steady_word(self->reader, list + self->objects.at->object_size);
    uint64_t items = read_field(self, list, LIST_ITEMS);
    for (uint64_t i = 0, named = 0; i < MIN(count, MAX_FRAMES) && named <= NAMED_CHILDREN; i++) {
        uint64_t child = steady_word(self->reader, items + i * sizeof child);
        if (!is_task(type_of(self, child)) || !is_pending(self, child))
            continue;
        g_strlcat(text, named ? ", " : "", MAX_TASK_TEXT);
        if (named++ < NAMED_CHILDREN)
            append_name(self, child, text);
        else
            g_strlcat(text, "...", MAX_TASK_TEXT);
    }
}

static void describe_wait(struct asyncio *self, uint64_t future, struct task *task)
{
    const struct type *type = type_of(self, future);
    if (!future || !is_pending(self, future)) {
        TASK_SAY(task->state, TASK_RUNNABLE);
    } else if (is_task(type)) {
        TASK_SAY(task->state, "waiting on Task");
        append_name(self, future, task->detail);
    } else if (g_str_equal(type->name, "_GatheringFuture")) {
        TASK_SAY(task->state, "waiting on tasks");
        name_children(self, attribute(self, future, "_children"), task->detail);
    } else if (!describe_by_frame(self, task)) {
        TASK_SAY(task->state, "waiting on Future");
        TASK_SAY(task->detail, "Future %#" PRIx64, future);
    }
}

static bool read_task(void *context, uint64_t reference, struct task *task)
{
    struct asyncio *self = context;
    bool is_linked = reference & IS_LINKED;
    if (!is_linked && !g_str_has_prefix(type_of(self, reference)->name, "weakref"))
        return false;
    uint64_t address = is_linked ? reference - IS_LINKED : read_field(self, reference, FIRST_FIELD);
    const struct type *type = type_of(self, address);
    self->has_foreign_tasks |= type->kind == KIND_FOREIGN_TASK;
    if (!is_task(type) || !is_pending(self, address))
        return false;
    *task->name = '\0';
    append_name(self, address, task->name);
    uint64_t future = task_field(self, address, self->at->task_future, "_fut_waiter");
    follow_awaits(self, task_field(self, address, self->at->task_coroutine, "_coro"), task);
    name_frames(self, task->walk);
    if (!*task->state)
        describe_wait(self, future, task);
    return true;
}

static uint64_t item(const struct asyncio *self, uint64_t dict, const char *key)
{
    return cpython_word(&self->objects, cpython_item_slot(&self->objects, dict, key));
}

/* Where an interpreter has sys.modules changes from release to release. 0 without asyncio. */
static uint64_t find_task_set(const struct asyncio *self, uint64_t interpreter)
{
    const struct cpython_objects *objects = &self->objects;
    uint64_t dict_type = source_symbol(self->source, "PyDict_Type"), module = 0;
    for (uint64_t i = 0; i < INTERPRETER_WORDS && !module; i++) {
        uint64_t dict = cpython_word(objects, interpreter + i * WORD_SIZE);
        if (cpython_word(objects, dict + objects->at->object_type) == dict_type)
            module = item(self, dict, "asyncio.tasks");
    }
    uint64_t globals = cpython_word(objects, field(self, module, FIRST_FIELD));
    uint64_t weak_set =
        item(self, globals, "_scheduled_tasks") ?: item(self, globals, "_all_tasks");
    return cpython_word(objects, cpython_attribute_slot(objects, weak_set, "data"));
}

/* False if the set moved to another table each time that it was read. */
static bool copy_set(const struct asyncio *self, uint64_t set, GArray *references)
{
    enum {
        ATTEMPTS = 8
    };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        steady_begin(self->reader);
        uint64_t size = read_field(self, set, SET_MASK) + 1;
        g_autofree struct {
            uint64_t key, hash;
        } *entries = size <= MAX_TASKS
                         ? process_copy(&self->objects.process, read_field(self, set, SET_TABLE),
                                        size * sizeof *entries)
                         : NULL;
        if (!steady_holds(self->reader, 1) || !entries)
            continue;
        for (uint64_t i = 0; i < size; i++)
            if (entries[i].key)
                g_array_append_val(references, entries[i].key);
        steady_empty_cache(self->reader);
        return true;
    }
    return false;
}

static bool find_tasks(const struct asyncio *self, struct task_list *list, uint64_t interpreter,
                       GArray *references)
{
    const struct cpython_layout *at = self->objects.at;
    uint64_t set = find_task_set(self, interpreter);
    if (!set)
        return true;
    bool is_whole = at->minor < 14 ||
                    cpython_find_linked_tasks(self->source, at, list, interpreter, references);
    for (guint i = 0; i < references->len; i++)
        g_array_index(references, uint64_t, i) |= IS_LINKED;
    return copy_set(self, set, references) && is_whole;
}

void cpython_list_tasks(struct source *source, const struct cpython_layout *layout,
                        struct task_list *list)
{
    static const struct task_kind kind = {"asyncio task", read_task};
    if (cpython_has_frame_objects(layout)) {
        source_notice(source, "asyncio's tasks are not listed: that needs CPython 3.11 or later");
        return;
    }
    struct steady_reader *reader = task_list_reader(list);
    struct snapshot now = {.stack = steady_stack(reader, (struct range){0}, 0)};
    struct sampled_memory memory = {source, &now};
    g_autoptr(GHashTable) types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct cpython_frame));
    struct asyncio self = {source,
                           reader,
                           {layout, *source_process(source), reader},
                           &task_layouts[layout->minor],
                           cpython_codes_new(&memory, layout),
                           types,
                           frames};

    uint64_t link = source_symbol(source, "_PyRuntime") + layout->runtime_interpreters;
    for (int count = 0; count < MAX_INTERPRETERS; count++) {
        uint64_t interpreter = steady_peek_word(reader, link);
        if (!interpreter)
            break;
        g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        if (!find_tasks(&self, list, interpreter, references))
            source_notice(source, "asyncio's tasks are not all listed: they could not be found");
        task_list_add_all(list, &kind, &self, references);
        link = interpreter + layout->interpreter_next;
    }
    if (self.has_foreign_tasks)
        source_notice(source,
                      "asyncio's tasks are not listed: this build lays them out in another way");
    cpython_codes_free(self.codes);
}
