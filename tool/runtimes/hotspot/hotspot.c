/*
 * HotSpot, read from outside with no flag and no agent.
 *
 * To the general unwinder, its whole code cache is one piece of code whose rule hands the walk over
 * to us. We hand it back at the first native caller, so JNI and the JVM's own frames fall in
 * between Java's as they are on the stack.
 *
 * The other files, each less "hotspot_":
 *
 *   walk            steps from frame to frame, and checks each step
 *   continuation    the frames of a virtual thread that are in the heap
 *   place           what one pc means, put together from:
 *     blob, pieces    the code that it is in
 *     link, compiled  how to find the caller from there
 *     scope, method   the methods that are inlined there, with their names and lines
 *   epoch             whether all that was so at the time of the sample
 *   vm              the layout of the JVM's structures
 *   counters          those that it keeps for jstat
 *   forwarding        where ZGC and Shenandoah have moved an object
 *   thread_names      from the threads' objects, which heap helps to read
 *   virtual_threads   those that are not mounted, found through the fields that classes describes
 *   allocator       the slow paths of allocation
 *   frames          what the recording shows
 */
#include "runtimes/hotspot/hotspot.h"

#include "runtimes/hotspot/frames.h"
#include "runtimes/hotspot/virtual_threads.h"
#include "runtimes/hotspot/walk.h"
#include "runtimes/runtime.h"

struct cache_module {
    struct module module;
    struct handoff {
        struct crossing crossing;
        struct hotspot *jvm; /* which forgets the sites with this rule when it is closed */
    } handoff;
};

static enum outcome cross(struct crossing *crossing, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk)
{
    return hotspot_walk(((struct handoff *)crossing)->jvm, snapshot, key, frame, walk);
}

static bool find_rule(struct module *module, uint64_t address G_GNUC_UNUSED, struct rule *rule)
{
    struct cache_module *self = (struct cache_module *)module;
    *rule = (struct rule){RULE_CROSSING, .crossing = &self->handoff.crossing};
    return true;
}

static void free_module(struct module *module)
{
    g_free(module);
}

static void poll_epochs(struct source *source)
{
    struct hotspot *jvm = (struct hotspot *)source;
    epoch_update(&jvm->cache.epoch, &jvm->vm);
    epoch_update(&jvm->methods.epoch, &jvm->vm);
}

/* Tries the tables on some of the first code that a JVM makes: the stub that calls Java. */
static enum jvm_state examine(struct hotspot *jvm)
{
    const struct hotspot_vm *vm = &jvm->vm;
    if (!hotspot_vm_check(vm))
        return JVM_REFUSED;
    uint64_t call_stub = hotspot_read(vm, 0, VM_CALL_STUB_RETURN);
    struct blob *blob;
    struct moment now = {clock_now(), .is_held = true};
    if (code_cache_find(&jvm->cache, call_stub, now, &blob) == OUTCOME_OK &&
        blob->kind == BLOB_ROUTINES)
        return JVM_UNDERSTOOD;
    if (!call_stub || !hotspot_read(vm, 0, VM_CALL_STUB_RETURN)) /* not yet made, or exited */
        return JVM_STARTING;
    hotspot_vm_refuse(vm, "has a code cache that does not match its description");
    return JVM_REFUSED;
}

/* The library is found as soon as it is mapped, when its tables are not yet filled in. */
static bool has_tables(struct hotspot *jvm)
{
    uint64_t now = clock_now();
    if (!jvm->vm.version && rate_limit_allows(&jvm->attempts, now)) {
        hotspot_vm_read(&jvm->vm);
        rate_limit_spend(&jvm->attempts, now);
    }
    return jvm->vm.version;
}

bool hotspot_is_understood(struct hotspot *jvm)
{
    if (jvm->state == JVM_STARTING && has_tables(jvm) &&
        (jvm->state = examine(jvm)) == JVM_UNDERSTOOD) {
        java_methods_prepare(&jvm->methods);
        code_cache_watch_classes(&jvm->cache, &jvm->methods.epoch);
        jvm->source.keeps_code = code_cache_is_collected(&jvm->cache);
    }
    return jvm->state == JVM_UNDERSTOOD;
}

/* The cache's bounds are known only once the JVM has made all of its heaps. */
static void search_cache(struct source *source, uint64_t address)
{
    static const struct module_ops ops = {.rule = find_rule, .free = free_module};
    struct hotspot *jvm = (struct hotspot *)source;
    if (!hotspot_is_understood(jvm))
        return;
    struct range range = code_cache_bounds(&jvm->vm);
    if (!range.start || !range_holds(range, address))
        return;
    struct cache_module *cache = g_new(struct cache_module, 1);
    *cache = (struct cache_module){.handoff = {{cross}, jvm}};
    module_init(&cache->module, &ops, FRAME_JIT, JIT_PATH);
    g_autoptr(Code) code = code_new(&cache->module, LIFETIME_PERMANENT);
    code_add_range(code, range.start, range.end);
    range_map_add(&source->map, code);
    jvm->code_range = range;
}

static char *name_thread(struct source *source, const struct thread_clues *clues)
{
    struct hotspot *jvm = (struct hotspot *)source;
    return hotspot_is_understood(jvm)
               ? thread_names_find(&jvm->thread_names, clues->sp, clues->kernel_name)
               : NULL;
}

static void list_tasks(struct source *source, struct task_list *list)
{
    struct hotspot *jvm = (struct hotspot *)source;
    if (hotspot_is_understood(jvm))
        hotspot_list_virtual_threads(jvm, list);
}

static uint64_t heap_size(struct source *source)
{
    struct hotspot *jvm = (struct hotspot *)source;
    return hotspot_is_understood(jvm) ? hotspot_heap_size(&jvm->heap_counters, &jvm->vm) : 0;
}

static bool open_jvm(struct source *source)
{
    struct hotspot *jvm = (struct hotspot *)source;
    if (!strstr(source->library->module->path, "/libjvm.so") ||
        !source_symbol(source, "gHotSpotVMStructs"))
        return false;
    jvm->vm.source = source;
    continuations_init(&jvm->continuations, &jvm->vm);
    thread_names_init(&jvm->thread_names, &jvm->vm);
    code_cache_init(&jvm->cache, &jvm->vm);
    java_methods_init(&jvm->methods, &jvm->vm);
    pieces_init(&jvm->pieces, &jvm->vm);
    for (int tier = 0; tier < TIER_COUNT; tier++)
        jvm->frames[tier] = hotspot_frames_new(tier);
    return true;
}

static void close_jvm(struct source *source)
{
    struct hotspot *jvm = (struct hotspot *)source;
    for (int tier = 0; tier < TIER_COUNT; tier++)
        module_unref(jvm->frames[tier]);
    continuations_clear(&jvm->continuations);
    thread_names_clear(&jvm->thread_names);
    pieces_clear(&jvm->pieces);
    java_methods_clear(&jvm->methods);
    code_cache_clear(&jvm->cache);
}

static const struct source_type hotspot_source = {
    .size = sizeof(struct hotspot),
    .rank = RANK_OWN_FRAMES,
    .open = open_jvm,
    .poll = poll_epochs,
    .list_tasks = list_tasks,
    .search = search_cache,
    .close = close_jvm,
    .name_thread = name_thread,
    .heap_size = heap_size,
    .allocator = &hotspot_allocator,
};

extern const struct terms hotspot_terms;

const struct runtime hotspot_runtime = {
    .name = "HotSpot",
    .program = "java",
    .version_option = "-version",
    /* Java 8 calls itself 1.8. OpenJ9 and the Zero VM have no such last line. */
    .banner = "(?s)version \"(1\\.)?(?=.*64-Bit (Server|Client) VM)",
#ifdef __aarch64__
    .known = {{VERSION(17, 0), VERSION(17, 0)}},
    .refusal = "is not a version that unspool can read on arm64 (17 is), so Java methods are "
               "named only if it writes a perf map",
    .example = "conda install openjdk=17",
#else
    .known = {{VERSION(8, 0), VERSION(8, 0)},
              {VERSION(11, 0), VERSION(11, 0)},
              {VERSION(17, 0), VERSION(MAX_JAVA_VERSION, 0)}},
    .refusal = "is not a version that unspool can read (8, 11 and all from 17 on are), so Java "
               "methods are named only if it writes a perf map",
    .example = "conda install openjdk=25",
#endif
    .reach = EITHER_WAY,
    .source = &hotspot_source,
    .terms = &hotspot_terms,
    .project_sources = (const char *const[]){"src/main/java", "src/main/kotlin", "src/main/scala",
                                             "src/test/java", "src", NULL},
    .run_specific = "(?<=\\$\\$Lambda)\\$[0-9]+",
};
