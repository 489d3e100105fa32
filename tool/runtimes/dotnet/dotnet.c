/*
 * .NET, read from outside with no setting.
 *
 * Only some of its methods keep a frame pointer, and one that was replaced in mid-loop stands on
 * the frame of its slower self, so neither the frame pointer nor a method's own instructions will
 * do. But each has unwind information for the runtime's own use. The other files:
 *
 *   lookup               from an address to a method and that information
 *   windows_unwind       from that to a rule
 *   method               what the recording shows, put together from:
 *     assembly, metadata   names
 *     bounds, pdb          lines
 *   allocator, alloc_code  the slow paths of allocation
 *   layout               where the runtime's structures have their fields
 */
#include "base/ranges.h"
#include "process/mappings.h"
#include "runtimes/dotnet/allocator.h"
#include "runtimes/dotnet/heap_size.h"
#include "runtimes/dotnet/method.h"
#include "runtimes/runtime.h"

extern const struct runtime dotnet_runtime;

struct dotnet {
    struct source source;
    bool is_read;
    struct clr clr;
    struct dotnet_methods methods;
    struct dotnet_heap heap;
    struct module *stub;
    GArray *regions; /* of struct region, sorted: the mappings that have been asked about */
    struct alloc_code alloc_code;
};

struct region {
    struct range range;
    bool is_runtimes;
};

/* Write barriers and some thunks are in no section, but are in the runtime's own memory. */
static bool is_runtimes_memory(struct dotnet *self, uint64_t address)
{
    g_autoptr(GArray) mappings =
        ranges_find(self->regions, address) ? NULL : process_mappings(self->clr.process);
    for (guint i = 0; mappings && i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        struct region region = {{mapping->start, mapping->end},
                                g_str_has_prefix(mapping->path, "/memfd:doublemapper")};
        if (range_holds(region.range, address)) {
            g_array_append_val(self->regions, region);
            ranges_sort(self->regions);
        }
    }
    const struct region *region = ranges_find(self->regions, address);
    return region && region->is_runtimes;
}

static void search(struct source *source, uint64_t address)
{
    struct dotnet *self = (struct dotnet *)source;
    struct managed_code found;
    if (!self->is_read || !dotnet_find_code(&self->clr, address, &found))
        return;
    g_autoptr(Code) code = found.stub ? code_new(dotnet_stub_new(found.stub), LIFETIME_PERMANENT)
                                      : dotnet_method_read(&self->methods, &found);
    if (found.stub)
        code_add_range(code, found.extent.start, found.extent.end);
    range_map_add(&source->map, code);
}

static bool unwind(struct source *source, struct code_site *site, const struct code_reader *reader)
{
    struct dotnet *self = (struct dotnet *)source;
    bool is_ours = self->is_read && code_source(site->named) == source;
    if (is_ours && dotnet_method_rule(site, reader, &site->site.rule))
        return true;
    if (!self->is_read || key_is_return(site->site.key))
        return false;
    if (site->named->lifetime == LIFETIME_UNANNOUNCED &&
        !dotnet_has_section(&self->clr, key_address(site->site.key)) &&
        is_runtimes_memory(self, key_address(site->site.key)))
        site->module = self->stub;
    else if (!is_ours)
        return false;
    /* Stubs jump on without making a frame. */
    site->site.rule =
        (struct rule){RULE_OFFSET, REGISTER_SP, .inferred = true, .offset = WORD_SIZE};
    return true;
}

static uint64_t heap_size(struct source *source)
{
    struct dotnet *self = (struct dotnet *)source;
    return self->is_read ? dotnet_heap_size(&self->heap, &self->clr) : 0;
}

static int find_paths(struct source *source, struct slow_path *paths)
{
    struct dotnet *self = (struct dotnet *)source;
    if (self->is_read && g_hash_table_size(self->methods.assemblies) == 0)
        return NOT_STARTED;
    return self->is_read ? dotnet_find_slow_paths(source, source_symbol(source, "g_dacTable"),
                                                  &self->alloc_code, paths)
                         : 0;
}

static bool read_call(struct source *source, const struct snapshot *snapshot,
                      const struct stack *stack G_GNUC_UNUSED, struct allocated_object *object)
{
    object->size =
        dotnet_allocated_size(source, &((struct dotnet *)source)->alloc_code, &snapshot->registers);
    return true;
}

static uint64_t find_counters(struct source *source, const struct snapshot *snapshot)
{
    return snapshot->registers.value[((struct dotnet *)source)->alloc_code.context_register];
}

static bool open_runtime(struct source *source)
{
    struct dotnet *self = (struct dotnet *)source;
    /* The table for debuggers starts with the map of sections. A single-file program has it too. */
    uint64_t table = source_symbol(source, "g_dacTable");
    if (!table)
        return false;
    self->clr = (struct clr){source_process(source), dotnet_version(source), table};
    self->is_read = runtime_admits(&dotnet_runtime, self->clr.version, source);
    if (self->is_read)
        dotnet_layout_read(source, self->clr.version, &self->clr.layout);
    dotnet_methods_init(&self->methods, &self->clr);
    self->stub = dotnet_stub_new(PLAIN_STUB);
    self->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    return true;
}

static void close_runtime(struct source *source)
{
    struct dotnet *self = (struct dotnet *)source;
    dotnet_methods_clear(&self->methods);
    module_unref(self->stub);
    g_array_unref(self->regions);
}

static const struct source_type dotnet_source = {
    .size = sizeof(struct dotnet),
    .rank = RANK_OWN_OBJECTS,
    .open = open_runtime,
    .search = search,
    .close = close_runtime,
    .unwind = unwind,
    .heap_size = heap_size,
    .allocator = &(const struct allocator){".NET's heap", find_paths, read_call, find_counters},
};

extern const struct terms dotnet_terms;

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .program = "dotnet",
    .version_option = "--list-runtimes",
    .banner = "Microsoft\\.NETCore\\.App ",
    .known = {{VERSION(8, 0), VERSION(10, 0)}},
    .refusal = "is not a version that unspool can read (8 to 10 are), so its methods are named "
               "only if it starts with DOTNET_PerfMapEnabled=1",
    .reach = EITHER_WAY,
    .example = "conda install dotnet-runtime",
    .source = &dotnet_source,
    .terms = &dotnet_terms,
};
