/*
 * Julia keeps every object that it compiles, with symbols, unwind tables and DWARF, in a std::map
 * from the address of each code section (registry.h).
 * That is always on and never shrinks, so an address is looked up when a stack first holds it.
 *
 * The layout is private to Julia. Whatever is read is believed only if it leads to an ELF object
 * with a code section of exactly the recorded size.
 */
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/rate_limit.h"
#include "code/source.h"
#include "jit/jit_object.h"
#include "runtimes/julia/methods.h"
#include "runtimes/julia/names.h"
#include "runtimes/julia/registry.h"
#include "runtimes/julia/tasks.h"
#include "runtimes/runtime.h"

extern const struct runtime julia_runtime;

enum {
    MAX_OBJECT = 1 << 30,
    MAX_VARIABLES_SIZE = 4 << 20,
    MAX_ENGINE_SIZE = 4096,
    ATTEMPTS = 3, /* a search can go astray while the tree is rebalanced */
};

struct node {
    struct registry_links links;
    uint64_t object, size, slide;
    uint64_t section; /* an index; up to 1.10, a pointer to the section's header */
};

/* Since 1.11 or so: LazyObjectInfo. */
struct packed_object {
    uint64_t bytes, size, capacity;
    uint64_t unpacked_size; /* 0 once Julia has unpacked it for a backtrace of its own */
};

/* Before that: the start of an llvm::object::ObjectFile. */
struct llvm_object {
    uint64_t methods, type, bytes, size;
};

struct julia {
    struct source source;
    uint64_t registry_pointer; /* 0 until it is found */
    uint64_t registry_offset;  /* from where that points */
    struct rate_limit scans;
};

static bool find_node(const struct process *process, uint64_t registry, uint64_t address,
                      struct node *node)
{
    uint64_t found = julia_registry_search(process, registry, address);
    return found && PROCESS_READ(process, found, node) &&
           address - node->links.address < node->size;
}

static void *copy_packed_object(const struct process *process, const struct node *node,
                                size_t *size)
{
    struct packed_object object;
    if (!PROCESS_READ(process, node->object, &object) || object.unpacked_size > MAX_OBJECT)
        return NULL;
    g_autofree void *packed = process_copy(process, object.bytes, object.size);
    *size = object.unpacked_size ? object.unpacked_size : object.size;
    if (!packed || !object.unpacked_size)
        return g_steal_pointer(&packed);

    g_autofree void *bytes = g_try_malloc(*size);
    uLongf room = *size;
    bool unpacked = bytes && (uncompress(bytes, &room, packed, object.size) == Z_OK
                                  ? room == *size
                                  : ZSTD_decompress(bytes, *size, packed, object.size) == *size);
    return unpacked ? g_steal_pointer(&bytes) : NULL;
}

static void *copy_llvm_object(const struct process *process, const struct node *node, size_t *size,
                              uint64_t *section)
{
    struct llvm_object object;
    Elf64_Ehdr header;
    if (!PROCESS_READ(process, node->object, &object) ||
        !PROCESS_READ(process, object.bytes, &header))
        return NULL;
    *size = object.size;
    *section = (node->section - object.bytes - header.e_shoff) / sizeof(Elf64_Shdr);
    return process_copy(process, object.bytes, object.size);
}

static bool load(struct julia *julia, uint64_t registry, const struct node *node)
{
    const struct process *process = source_process(&julia->source);
    struct range place = {node->links.address, node->links.address + node->size};
    uint64_t section = node->section;
    size_t size;
    g_autofree void *bytes = section <= UINT16_MAX
                                 ? copy_packed_object(process, node, &size)
                                 : copy_llvm_object(process, node, &size, &section);
    if (!bytes || !jit_object_place_section(bytes, size, section, place))
        return false;

    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    struct module *module = jit_object_load(g_steal_pointer(&bytes), size, ranges);
    if (!module)
        return false;
    g_autoptr(Code) code =
        code_new(julia_methods_module(module, process, registry), LIFETIME_PERMANENT);
    code_add_range(code, place.start, place.end);
    range_map_add(&julia->source.map, code);
    return true;
}

/* Whether the registry is at that offset from where a variable points. */
static bool try_registry(struct julia *julia, uint64_t variable, uint64_t value, uint64_t offset,
                         uint64_t address)
{
    struct node node;
    if (!find_node(source_process(&julia->source), value + offset, address, &node) ||
        !load(julia, value + offset, &node))
        return false;
    julia->registry_pointer = variable;
    julia->registry_offset = offset;
    return true;
}

/* In 1.9 the registry is a member of the JIT's own object. */
static void try_engine(struct julia *julia, uint64_t variable, uint64_t engine, uint64_t address)
{
    uint8_t bytes[MAX_ENGINE_SIZE];
    size_t size = process_read(source_process(&julia->source), engine, bytes, sizeof bytes);
    struct registry_map map;
    for (uint64_t at = 0; CURSOR_READ_AT(cursor_of(bytes, size), at, &map); at += WORD_SIZE)
        if (map.colour == 0 && map.root > UINT16_MAX && map.count > 0 && map.count <= UINT32_MAX &&
            try_registry(julia, variable, engine, at, address))
            return;
}

/* Where no symbol names it, the registry is whichever variable leads to the code at this address.
 */
static void scan_variables(struct julia *julia, uint64_t address)
{
    const struct process *process = source_process(&julia->source);
    struct range variables = source_section(&julia->source, ".bss");
    uint64_t size = variables.end - variables.start, now = clock_now();
    if (size > MAX_VARIABLES_SIZE || !rate_limit_allows(&julia->scans, now))
        return;
    int version = version_after("\\.so\\.", julia->source.library->module->path);
    uint64_t engine = source_symbol(&julia->source, "jl_ExecutionEngine");
    g_autofree uint64_t *words = process_copy(process, variables.start, size);
    for (size_t i = 0; words && i < size / sizeof *words && !julia->registry_pointer; i++) {
        uint64_t variable = variables.start + i * sizeof *words;
        if (words[i] <= UINT16_MAX || words[i] % sizeof *words != 0)
            continue;
        if (version != VERSION(1, 9))
            try_registry(julia, variable, words[i], 0, address);
        else if (!engine || variable == engine)
            try_engine(julia, variable, words[i], address);
    }
    julia->source.supersedes_rest = julia->registry_pointer;
    rate_limit_spend(&julia->scans, now);
}

static void search_registry(struct source *source, uint64_t address)
{
    struct julia *julia = (struct julia *)source;
    const struct process *process = source_process(source);
    if (!julia->registry_pointer) {
        scan_variables(julia, address);
        return;
    }
    uint64_t registry;
    struct node node;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (PROCESS_READ(process, julia->registry_pointer, &registry) &&
            find_node(process, registry + julia->registry_offset, address, &node)) {
            /* If this version's objects make no sense, its registered tables still do. */
            source->supersedes_rest = load(julia, registry + julia->registry_offset, &node);
            if (source->supersedes_rest)
                return;
        }
    }
}

/*
 * A task keeps one stack on whichever thread it runs, so it is known by where that ends, as in
 * bindings/julia/src/tasks.jl. Its first frame, start_task(), is in the last page. A thread's own
 * stack starts outside Julia's library.
 */
static void find_task(struct source *source G_GNUC_UNUSED,
                      const struct snapshot *snapshot G_GNUC_UNUSED, struct walk *walk)
{
    if (walk->outcome != OUTCOME_OK || walk->depth == 0)
        return;
    const struct walked_frame *first = &walk->frames[walk->depth - 1];
    if (strstr(((const struct code_site *)first->site)->module->path, "/libjulia-internal"))
        walk->task = (first->sp + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static bool open_registry(struct source *source)
{
    struct julia *julia = (struct julia *)source;
    const char *path = source->library->module->path;
    /* Another version is still tried, since nothing is believed unless it leads to an object. */
    if (strstr(path, "/libjulia.so."))
        runtime_admits(&julia_runtime, version_after("/libjulia\\.so\\.", path), source);
    if (!strstr(path, "/libjulia-codegen"))
        return false;
    julia->registry_pointer = source_symbol(source, "_ZL13DebugRegistry");
    source->supersedes_rest = julia->registry_pointer;
    return true;
}

static const struct source_type julia_source = {
    .size = sizeof(struct julia),
    .rank = RANK_OWN_OBJECTS,
    .open = open_registry,
    .search = search_registry,
    .weave = find_task,
    .list_tasks = julia_list_tasks,
};

extern const struct source_type julia_heap_source;
extern const struct terms julia_terms;

const struct runtime julia_runtime = {
    .name = "Julia",
    .program = "julia",
    .version_option = "--version",
    .banner = "julia version ",
    .counts_minor = true,
    .known = {{VERSION(1, 9), VERSION(1, 12)}},
    .refusal =
        "is not a version that unspool knows (1.9 to 1.12 are), so its functions may go unnamed",
    .reach = EITHER_WAY,
    .example = "juliaup default 1.12",
    .source = &julia_source,
    .heap_source = &julia_heap_source,
    .terms = &julia_terms,
    .marker = "jfptr_",
    .demangle = julia_demangle,
    .tidy_name = julia_tidy_name,
    .shipped_sources = "share/julia/base",
};
