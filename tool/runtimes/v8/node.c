/*
 * Node, read from outside with no flag.
 *
 * To the general unwinder, V8's code has a rule that hands the walk over to us. We hand it back at
 * the first native caller. The other files:
 *
 *   walk, frames        steps from frame to frame, and what their instructions say of how to
 *   builtins            the code that is in Node's own file
 *   cache, heap         the rest, and whether it was there at the time of the sample
 *   optimized, wasm     what is inlined in it
 *   function, script    names and lines
 *   module, positions   what the recording shows
 *   allocator           the slow paths of allocation
 *   objects, layout     the heap's bytes, and where their fields are
 */
#include "base/ranges.h"
#include "elf/elf_module.h"
#include "runtimes/runtime.h"
#include "runtimes/v8/frames.h"
#include "runtimes/v8/heap_size.h"
#include "runtimes/v8/names.h"
#include "runtimes/v8/v8.h"

#define PERF_FLAGS "--perf-basic-prof --interpreted-frames-native-stack"
#define REMEDY "JavaScript is named only if it starts with NODE_OPTIONS='" PERF_FLAGS "'"
#define REFUSAL \
    "is not one that unspool can read (the usual builds of " NODES_READ " are), so " REMEDY

enum {
    FAILURES_TO_GIVE_UP = 256 /* a heap that is being set up looks like none */
};

/* Any of them may have the rule that hands the walk over. */
static void forget_sites(struct v8 *v8)
{
    sites_forget(v8->source.map.context->sites, 0, MAX_CODE_ADDRESS);
}

static void give_up(struct v8 *v8)
{
    v8->is_read = false;
    range_map_empty(&v8->source.map);
    forget_sites(v8);
    v8->refusal =
        g_strdup_printf("%s is not laid out as Node %d is, so " REMEDY,
                        v8->source.library->module->path, v8->reader.layout.release->node);
}

void v8_prepare(struct v8 *v8)
{
    if (v8->builtins || v8->has_tried_builtins || v8->heaps.all->len == 0)
        return;
    v8->has_tried_builtins = true;
    v8->builtins = v8_builtins_read(&v8->source, v8->heaps.all->pdata[0]);
    v8_bytecode_sizes_find(v8_constants(&v8->source), &v8->cache.sizes);
}

static void poll_heaps(struct source *source)
{
    struct v8 *v8 = (struct v8 *)source;
    if (!v8->is_read)
        return;
    v8_heaps_poll(&v8->heaps);
    v8_prepare(v8);
    if (!v8->builtins && (v8->has_tried_builtins || v8->heaps.failures > FAILURES_TO_GIVE_UP))
        give_up(v8);
}

/* A poll can come in the middle of a walk, and this cannot. */
static void trim_cache(struct source *source)
{
    struct v8 *v8 = (struct v8 *)source;
    if (v8->is_read)
        v8_cache_trim(&v8->cache);
}

static enum outcome cross(struct crossing *crossing, const struct snapshot *snapshot, site_key key,
                          struct frame_state *frame, struct walk *walk)
{
    return v8_walk(((struct v8_handoff *)crossing)->v8, snapshot, key, frame, walk);
}

struct page_module {
    struct module module;
    struct crossing *crossing; /* whose source forgets the sites with this rule when it is closed */
};

static bool find_rule(struct module *module, uint64_t address G_GNUC_UNUSED, struct rule *rule)
{
    *rule = (struct rule){RULE_CROSSING, .crossing = ((struct page_module *)module)->crossing};
    return true;
}

static void free_module(struct module *module)
{
    g_free(module);
}

/* Claiming a page spares each of its addresses a search of the other sources. */
static void claim_page(struct source *source, uint64_t address)
{
    static const struct module_ops ops = {.rule = find_rule, .free = free_module};
    struct v8 *v8 = (struct v8 *)source;
    if (!v8->is_read || !v8_heaps_find(&v8->heaps, address))
        return;
    v8_prepare(v8);
    struct page_module *page = g_new(struct page_module, 1);
    module_init(&page->module, &ops, FRAME_JIT, JIT_PATH);
    page->crossing = &v8->handoff.crossing;
    g_autoptr(Code) code = code_new(&page->module, LIFETIME_PERMANENT);
    uint64_t start = address - address % V8_PAGE_BYTES;
    code_add_range(code, start, start + V8_PAGE_BYTES);
    range_map_add(&source->map, code);
}

/* The builtins are in Node's own file, where they have no unwind tables. */
static bool unwind(struct source *source, struct code_site *site, const struct code_reader *reader)
{
    struct v8 *v8 = (struct v8 *)source;
    bool is_native = site->module->kind == FRAME_NATIVE;
    if (is_native && site->module != source->library->module)
        return false;
    /* Linkers write no tables for these there. */
    if (HAS_LINK_REGISTER &&
        range_holds(source_section(source, ".plt"), key_address(site->site.key)))
        return false;
    bool is_assembly =
        is_native && v8->builtins && site->address - v8->builtins->start >= v8->builtins->size;
    if (v8->is_read && !is_assembly)
        site->site.rule = (struct rule){RULE_CROSSING, .crossing = &v8->handoff.crossing};
    else
        v8_frame_rule(reader, site->site.key, V8_STAGE_UNKNOWN, &site->site.rule);
    if (v8->refusal && !source->map.context->has_jit_log)
        source_notice(source, "%s", v8->refusal);
    return true;
}

/* Others keep V8's symbols to themselves, or compress its pointers. */
static char *explain_embedder(const struct source *source)
{
    static const struct {
        const char *name, *mark, *option;
    } embedders[] = {
        {"Electron", "ELECTRON_RUN_AS_NODE", "--js-flags='" PERF_FLAGS "'"},
        {"Deno", "DENO_V8_FLAGS",
         "DENO_V8_FLAGS=--perf-basic-prof,--interpreted-frames-native-stack"},
    };
    struct cursor constants = v8_constants(source);
    for (size_t i = 0; constants.left && i < G_N_ELEMENTS(embedders); i++)
        if (memmem(constants.at, constants.left, embedders[i].mark, strlen(embedders[i].mark)))
            return g_strdup_printf("%s cannot be read from its memory, so JavaScript is named only "
                                   "if it starts with %s",
                                   embedders[i].name, embedders[i].option);
    return NULL;
}

static char *explain_refusal(const struct source *source)
{
    char *explanation = explain_embedder(source);
    int version = v8_version(source);
    if (explanation || version == NO_VERSION)
        return explanation;
    return g_strdup_printf("this Node, with V8 %d.%d, " REFUSAL, version / VERSION(1, 0),
                           version % VERSION(1, 0));
}

static bool open_v8(struct source *source)
{
    struct v8 *v8 = (struct v8 *)source;
    /* V8 maps its builtins a second time, which must not pass for the library. */
    if (!ranges_find(source->library->ranges, source_symbol(source, "napi_create_function")))
        return false;
    v8->reader.process = source_process(source);
    v8->is_read = v8_layout_read(source, &v8->reader.layout);
    if (!v8->is_read && !(v8->refusal = explain_refusal(source)))
        return false;
    source->map.context->dialect = v8_read_name;
    v8->handoff = (struct v8_handoff){{cross}, v8};
    v8->builtin_places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    v8->wasm_to_js = v8_module_new((struct v8_function){g_strdup("wasm-stub")}, TIER_UNKNOWN);
    v8_heaps_init(&v8->heaps, &v8->reader);
    v8_cache_init(&v8->cache, &v8->heaps);
    if (v8->is_read)
        v8_heaps_discover(&v8->heaps);
    return true;
}

static void close_v8(struct source *source)
{
    struct v8 *v8 = (struct v8 *)source;
    forget_sites(v8);
    v8_cache_clear(&v8->cache);
    v8_heaps_clear(&v8->heaps);
    g_hash_table_unref(v8->builtin_places);
    module_unref(v8->wasm_to_js);
    if (v8->builtins)
        module_unref(&v8->builtins->module);
    g_free(v8->refusal);
}

/* The interpreter runs before any code is made. The section marks a renamed official build. */
static bool has_builtins(struct module *library)
{
    g_autofree char *name = g_path_get_basename(library->path);
    return strcmp(name, "node") == 0 || g_str_has_prefix(name, "libnode.") ||
           elf_find_section(elf_module_handle(library), "lpstub");
}

static uint64_t heap_size(struct source *source)
{
    struct v8 *v8 = (struct v8 *)source;
    return v8->is_read ? v8_heaps_size(&v8->heaps) : 0;
}

extern const struct allocator v8_allocator;

static const struct source_type v8_source = {
    .size = sizeof(struct v8),
    .rank = RANK_OWN_FRAMES,
    .open = open_v8,
    .embeds_code = has_builtins,
    .poll = poll_heaps,
    .search = claim_page,
    .close = close_v8,
    .advance = trim_cache,
    .unwind = unwind,
    .heap_size = heap_size,
    .allocator = &v8_allocator,
};

extern const struct terms v8_terms;

const struct runtime v8_runtime = {
    .name = "Node",
    .program = "node",
    .version_option = "--version",
    .banner = "\\Av",
    .known = {{VERSION(18, 0), VERSION(NEWEST_NODE, 0)}},
    .refusal = REFUSAL,
    .reach = EITHER_WAY,
    .example = "conda install nodejs=" G_STRINGIFY(USUAL_NODE),
    .source = &v8_source,
    .terms = &v8_terms,
};
