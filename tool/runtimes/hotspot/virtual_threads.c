/*
 * The JDK keeps each virtual thread in the set of some container, for its own thread dumps: the
 * root, an executor or a scope. A collection moves them all, so the search then starts again, and
 * passes over the threads whose ids it has had.
 *
 * The names are those of java.lang.VirtualThread and jdk.internal.vm.ThreadContainers.
 */
#include "runtimes/hotspot/virtual_threads.h"

#include <inttypes.h>

#include "runtimes/hotspot/classes.h"
#include "runtimes/hotspot/walk.h"

#define CONTAINERS "jdk/internal/vm/ThreadContainers"
#define VIRTUAL_THREAD "java/lang/VirtualThread"
#define PATIENCE (2 * SECOND) /* with searches that find nothing new */

enum {
    FIRST_VERSION = 19,
    FIRST_WITH_SET_OF_ALL = 21,
    PAUSE_MICROSECONDS = 1000,
    MAX_TABLES = 8,
    MAX_BUCKET = 1 << 10,
    TELLING_FRAMES = 8,
    STATE_SUSPENDED = 1 << 8, /* a flag */
};

/* Their numbers differ between releases, so they are read from the class. Any other is mounted. */
static const struct state {
    const char *constant;
    const char *words; /* NULL if it is not listed */
    bool has_frames, is_parked;
} states[] = {
    {"NEW"},
    {"TERMINATED"},
    {"STARTED", TASK_UNSTARTED},
    {"PARKED", "parked", true, true},
    {"TIMED_PARKED", "parked", true, true},
    {"RUNNABLE", TASK_RUNNABLE, true},
    {"UNPARKED", TASK_RUNNABLE, true},
    {"YIELDED", TASK_RUNNABLE, true},
    {"UNBLOCKED", TASK_RUNNABLE, true},
    {"BLOCKED", "waiting on a monitor", true},
    {"WAIT", "waiting on Object.notify", true},
    {"TIMED_WAIT", "waiting on Object.notify", true},
};

struct virtual_threads {
    struct hotspot *jvm;
    struct steady_reader *reader;
    struct continuations continuations; /* the JVM's, but with the reader */
    struct java_classes classes;
    uint64_t collector;
    int32_t collections; /* when the search began */
    bool has_moved;
    int32_t state_numbers[G_N_ELEMENTS(states)];
    GHashTable *listed; /* ids */
    uint64_t id;        /* of the thread that was read last */
    size_t nodes;       /* that this search has passed */
};

static int32_t count_collections(const struct virtual_threads *self)
{
    const struct java_heap *heap = &self->continuations.heap;
    uint8_t is_moving = 0;
    steady_read(self->reader, self->collector + hotspot_offset(heap->vm, OBJECTS_ARE_MOVING),
                &is_moving, sizeof is_moving);
    return is_moving ? -1
                     : java_heap_field(heap, self->collector +
                                                 hotspot_offset(heap->vm, OBJECTS_COLLECTIONS));
}

static bool is_virtual(struct virtual_threads *self, uint64_t thread)
{
    return g_str_equal(java_class_of(&self->classes, thread), VIRTUAL_THREAD);
}

/* Much as the thread would print itself. */
static void append_name(struct virtual_threads *self, uint64_t thread, char *text)
{
    g_autofree char *name =
        java_heap_string(&self->continuations.heap, java_follow(&self->classes, thread, "name"));
    size_t length = strlen(text);
    g_snprintf(text + length, MAX_TASK_TEXT - length, "%sThread[#%" PRIu64 "%s%s]",
               is_virtual(self, thread) ? "Virtual" : "",
               steady_word(self->reader, java_field(&self->classes, thread, "tid")),
               name ? "," : "", name ?: "");
}

/* A lock parks its threads on a helper of an inner class, and a Condition is itself one. */
static void describe_blocker(struct virtual_threads *self, uint64_t blocker, struct task *task)
{
    const char *name = java_class_of(&self->classes, blocker);
    name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    if (g_str_has_suffix(name, "$ConditionObject"))
        name = "Condition";
    int length = (int)strcspn(name, "$");
    TASK_SAY(task->state, "waiting on %.*s", length, name);
    uint64_t holder = java_follow(&self->classes, blocker, "exclusiveOwnerThread");
    TASK_SAY(task->detail, "%.*s %#" PRIx64 "%s", length, name, blocker,
             holder ? ", held by " : "");
    if (holder)
        append_name(self, holder, task->detail);
}

/* Sleeping and polling park on nothing, and only the frames tell them apart. */
static const char *describe_by_frames(const struct walk *walk)
{
    g_autoptr(GArray) lines = source_lines_new();
    for (size_t i = 0; i < MIN(walk->depth, TELLING_FRAMES); i++) {
        const struct code_site *site = (const struct code_site *)walk->frames[i].site;
        guint next = lines->len;
        site->module->ops->lines(site->module, site->address, lines);
        for (; next < lines->len; next++) {
            const char *function = g_array_index(lines, struct source_line, next).function;
            if (g_str_equal(function, "java.lang.VirtualThread.sleepNanos"))
                return "waiting on a timer";
            if (g_str_has_prefix(function, "sun.nio.ch.Poller."))
                return "waiting on a socket";
        }
    }
    return "parked";
}

static void read_states(struct virtual_threads *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        uint64_t field = java_static_field(&self->classes, VIRTUAL_THREAD, states[i].constant);
        self->state_numbers[i] = field ? java_heap_field(self->classes.heap, field) : -1;
    }
}

static const struct state *find_state(const struct virtual_threads *self, int32_t number)
{
    static const struct state mounted = {.words = TASK_RUNNING};
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        if (self->state_numbers[i] == number)
            return &states[i];
    return &mounted;
}

static bool read_thread(void *context, uint64_t thread, struct task *task)
{
    struct virtual_threads *self = context;
    struct java_classes *classes = &self->classes;
    self->has_moved = count_collections(self) != self->collections;
    if (self->has_moved || !is_virtual(self, thread))
        return false;
    self->id = steady_word(self->reader, java_field(classes, thread, "tid"));
    const struct state *state =
        find_state(self, java_heap_field(classes->heap, java_field(classes, thread, "state")) &
                             ~STATE_SUSPENDED);
    if (!state->words)
        return false;
    *task->name = '\0';
    append_name(self, thread, task->name);
    TASK_SAY(task->state, "%s", state->words);
    if (!state->has_frames)
        return true;

    self->jvm->source.type->poll(&self->jvm->source);
    task->walk->outcome = hotspot_walk_unmounted(
        self->jvm, &self->continuations, java_follow(classes, thread, "cont"),
        steady_stack(self->reader, (struct range){0, UINT64_MAX}, 0), task->walk);
    if (!state->is_parked)
        return true;
    uint64_t blocker = java_follow(classes, thread, "parkBlocker");
    if (blocker)
        describe_blocker(self, blocker, task);
    else
        TASK_SAY(task->state, "%s", describe_by_frames(task->walk));
    return true;
}

/* Of a set that a ConcurrentHashMap backs. While that grows, its buckets lead to another table. */
static void add_members(struct virtual_threads *self, uint64_t set, GArray *members)
{
    struct java_classes *classes = &self->classes;
    const struct java_heap *heap = classes->heap;
    uint64_t size = heap->has_short_references ? sizeof(uint32_t) : WORD_SIZE;
    uint64_t first = (heap->length_offset + sizeof(int32_t) + size - 1) / size * size;
    uint64_t next = java_follow(classes, java_follow(classes, set, "map"), "table");
    for (int tables = 0; next && tables < MAX_TABLES; tables++) {
        uint64_t table = next;
        next = 0;
        uint32_t length = java_heap_field(heap, table + heap->length_offset);
        for (uint32_t slot = 0; slot < length && self->nodes++ < MAX_TASKS; slot++) {
            steady_begin(self->reader);
            uint64_t node = java_heap_reference(heap, table + first + slot * size);
            next = java_follow(classes, node, "nextTable") ?: next;
            node = java_follow(classes, node, "first") ?: node;
            for (int steps = 0; node && steps < MAX_BUCKET && self->nodes++ < MAX_TASKS; steps++) {
                uint64_t key = java_follow(classes, node, "key");
                if (key)
                    g_array_append_val(members, key);
                node = java_follow(classes, node, "next");
            }
        }
    }
}

static void find_threads(struct virtual_threads *self, GArray *threads)
{
    struct java_classes *classes = &self->classes;
    g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    self->nodes = 0;
    add_members(
        self,
        java_follow_static(classes, CONTAINERS "$RootContainer$TrackingRootContainer", "VTHREADS"),
        threads);
    add_members(self, java_follow_static(classes, CONTAINERS, "CONTAINER_REGISTRY"), references);
    for (guint i = 0; i < references->len; i++) {
        steady_begin(self->reader);
        uint64_t container =
            java_follow(classes, g_array_index(references, uint64_t, i), "referent");
        container = java_follow(classes, container, "flock") ?: container;
        add_members(self,
                    java_follow(classes, container, "threads")
                        ?: java_follow(classes, container, "virtualThreads"),
                    threads);
    }
}

/* False if a collection cut it short. */
static bool search(struct virtual_threads *self, struct task_list *list)
{
    static const struct task_kind kind = {"virtual thread", read_thread};
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    steady_empty_cache(self->reader);
    steady_begin(self->reader);
    self->collections = count_collections(self);
    if (self->collections < 0)
        return false;
    read_states(self);
    find_threads(self, threads);
    task_addresses_sort(threads);
    self->has_moved = false;
    for (guint i = 0; i < threads->len && !self->has_moved; i++) {
        uint64_t thread = g_array_index(threads, uint64_t, i);
        uint64_t id = steady_peek_word(self->reader, java_field(&self->classes, thread, "tid"));
        if (!g_hash_table_contains(self->listed, GSIZE_TO_POINTER(id)) &&
            task_list_add(list, &kind, self, thread))
            g_hash_table_add(self->listed, GSIZE_TO_POINTER(self->id));
    }
    steady_empty_cache(self->reader);
    steady_begin(self->reader);
    return count_collections(self) == self->collections;
}

static bool search_until_whole(struct virtual_threads *self, struct task_list *list)
{
    for (uint64_t deadline = clock_now() + PATIENCE; clock_now() < deadline;) {
        guint before = g_hash_table_size(self->listed);
        if (search(self, list))
            return true;
        if (g_hash_table_size(self->listed) > before)
            deadline = clock_now() + PATIENCE;
        g_usleep(PAUSE_MICROSECONDS);
    }
    return false;
}

/* NULL, or why they cannot be read. */
static const char *prepare(struct virtual_threads *self)
{
    const struct hotspot_vm *vm = &self->jvm->vm;
    struct java_heap *heap = &self->continuations.heap;
    continuations_prepare(&self->continuations);
    bool is_followed = java_heap_open(heap, vm);
    heap->reader = self->reader;
    bool is_described = java_classes_open(&self->classes, heap);
    self->collector = hotspot_read(vm, 0, VM_OBJECTS);
    if (vm->version < FIRST_WITH_SET_OF_ALL)
        return "unspool reads those of 21 and later";
    if (!is_followed || heap->forwarding.kind != FORWARDING_NONE)
        return "ZGC and Shenandoah move them while they are read, and the other collectors do not";
    if (!self->continuations.tail || !is_described || !vm->fields[OBJECTS_ARE_MOVING].exists ||
        !vm->fields[OBJECTS_COLLECTIONS].exists)
        return "its libjvm.so has been stripped, or describes too little";
    return NULL;
}

void hotspot_list_virtual_threads(struct hotspot *jvm, struct task_list *list)
{
    if (jvm->vm.version < FIRST_VERSION)
        return;
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    struct virtual_threads self = {jvm, task_list_reader(list), {&jvm->vm}, .listed = listed};
    const char *obstacle = prepare(&self);
    if (obstacle)
        source_notice(&jvm->source, "the virtual threads of HotSpot %d are not listed: %s",
                      jvm->vm.version, obstacle);
    else if (!search_until_whole(&self, list))
        source_notice(&jvm->source,
                      "HotSpot kept collecting garbage, so some virtual threads may be left out");
    else if (java_follow_static(&self.classes, CONTAINERS "$RootContainer$CountingRootContainer",
                                "VTHREAD_COUNT"))
        source_notice(&jvm->source, "virtual threads that have no executor are left out, "
                                    "since jdk.trackAllThreads is false");
    java_classes_clear(&self.classes);
}
