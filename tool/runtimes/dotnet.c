/*
 * .NET. Names come from its jitdump, since its perf map leaves out precompiled methods.
 *
 * Only some of its methods keep a frame pointer, and one that was replaced in mid-loop stands on
 * the frame of its slower self, so neither the frame pointer nor a method's own instructions will
 * do. But every method has unwind information for the runtime's own use: a precompiled one in its
 * assembly's exception table, and a compiled one in a header that the word before it points to
 * (RealCodeHeader, in the runtime's src/coreclr/vm/codeman.h).
 */
#include "code/announced.h"
#include "code/ranges.h"
#include "process/mappings.h"
#include "process/own_files.h"
#include "runtimes/launch.h"
#include "runtimes/runtimes.h"
#include "runtimes/windows_unwind.h"

/*
 * The first asks for a jitdump alone; its zero tells it from one that a script sets for purposes of
 * its own. The second leaves stubs out: .NET 10 copies blocks of them before they are readable, and
 * gives up on the file when that fails.
 */
#define JITDUMP_ONLY "02"
#define NO_STUBS "4"
#define STUB_SETTING " DOTNET_PerfMapStubGranularity=" NO_STUBS

enum {
    PAGE = 4096,
    MAX_PARTS = 4096,       /* of a method: its body and each of its handlers */
    MAX_METHOD = 256 << 10, /* to search back through for its start */
    CODE_ALIGNMENT = 4,
};

struct code_header {
    uint64_t debug_info, handlers, gc_info, method;
    uint32_t part_count;
    struct runtime_function first_part;
};

/* An executable mapping. */
struct region {
    struct range range;
    uint64_t image; /* where its assembly starts, or 0 if it is not part of one */
    struct runtime_function *functions;
    size_t count;
};

struct dotnet {
    struct source source;
    GArray *regions;
    bool lacks_setting;
};

/* The exception table is the fourth of a PE32+ file's directories. */
static bool read_image(const struct process *process, uint64_t image, struct region *region)
{
    struct {
        char magic[2], unused[58];
        uint32_t next;
    } first;
    struct {
        char magic[4], unused[132];
        struct {
            uint32_t offset, size;
        } exports, imports, resources, exceptions;
    } second;
    if (!PROCESS_READ(process, image, &first) || memcmp(first.magic, "MZ", 2) != 0 ||
        !PROCESS_READ(process, image + first.next, &second) || memcmp(second.magic, "PE\0", 4) != 0)
        return false;
    /* The mapping of a section can start with a copy of the headers too, which leads nowhere. */
    struct runtime_function function;
    if (!PROCESS_READ(process, image + second.exceptions.offset, &function) ||
        function.start >= function.end || image + function.start < region->range.start ||
        image + function.end > region->range.end)
        return false;
    region->image = image;
    region->functions =
        process_copy(process, image + second.exceptions.offset, second.exceptions.size);
    region->count = region->functions ? second.exceptions.size / sizeof *region->functions : 0;
    return true;
}

static void clear_region(void *region)
{
    g_free(((struct region *)region)->functions);
}

static void add_region(struct dotnet *self, uint64_t address)
{
    const struct process *process = source_process(&self->source);
    g_autoptr(GArray) mappings = process_mappings(process);
    const struct mapping *all = (struct mapping *)mappings->data;
    guint i = 0;
    while (i < mappings->len && all[i].end <= address)
        i++;
    if (i == mappings->len || all[i].start > address)
        return;
    struct region region = {{all[i].start, all[i].end}};
    uint64_t file = g_str_has_prefix(all[i].path, "/memfd:") ? 0 : all[i].inode;
    for (guint j = i + 1; file && j-- > 0;)
        if (all[j].inode == file && read_image(process, all[j].start, &region))
            break;
    g_array_append_val(self->regions, region);
    ranges_sort(self->regions);
}

static const struct region *find_region(struct dotnet *self, uint64_t address)
{
    if (!ranges_find(self->regions, address))
        add_region(self, address);
    return ranges_find(self->regions, address);
}

/* A header is within reach of 32 bits from its method. */
static bool read_header(const struct process *process, uint64_t address, uint64_t start,
                        struct code_header *header)
{
    return address % WORD_SIZE == 0 && address - start + UINT32_MAX < 2 * (uint64_t)UINT32_MAX &&
           PROCESS_READ(process, address, header) && header->part_count > 0 &&
           header->part_count <= MAX_PARTS && header->first_part.start > 0 &&
           header->first_part.start < header->first_part.end;
}

/*
 * The start of the last method before an address, or 0. A word is taken for a header's address only
 * if the offsets there count from the start of a page, as they do in all but dynamic methods.
 */
static uint64_t search_back(const struct process *process, uint64_t address)
{
    uint8_t bytes[PAGE + WORD_SIZE];
    for (uint64_t start = address - address % CODE_ALIGNMENT; address - start < MAX_METHOD;) {
        uint64_t page = (start - WORD_SIZE) / PAGE * PAGE, word;
        if (!process_read_all(process, page, bytes, start - page))
            return 0;
        for (struct code_header header; start >= page + WORD_SIZE; start -= CODE_ALIGNMENT) {
            memcpy(&word, bytes + (start - WORD_SIZE - page), sizeof word);
            if (read_header(process, word, start, &header) &&
                (start - header.first_part.start) % PAGE == 0)
                return start;
        }
    }
    return 0;
}

static bool unwind_compiled(const struct process *process, const struct code *code,
                            const struct code_reader *reader, site_key key, struct rule *rule)
{
    uint64_t start =
        code->tenure == TENURE_ANNOUNCED ? code->bias : search_back(process, key_address(key));
    uint64_t address;
    struct code_header header;
    if (!PROCESS_READ(process, start - WORD_SIZE, &address) ||
        !read_header(process, address, start, &header))
        return false;
    g_autofree struct runtime_function *parts =
        process_copy(process, address + offsetof(struct code_header, first_part),
                     header.part_count * sizeof *parts);
    uint64_t heap = start - header.first_part.start;
    const struct runtime_function *part =
        runtime_function_find(parts, parts ? header.part_count : 0, key_address(key) - heap);
    return part && runtime_function_rule(reader, heap, part, key, rule);
}

/* Where methods are announced, the rest are stubs, which jump on without making a frame. */
static bool unwind_stub(const struct source *source, const struct code *code, site_key key,
                        struct rule *rule)
{
    if (!source->layer.space->has_journal || code->tenure != TENURE_UNANNOUNCED ||
        key_is_return(key))
        return false;
    *rule = (struct rule){RULE_OFFSET, REGISTER_SP, .inferred = true, .offset = WORD_SIZE};
    return true;
}

static bool unwind(struct source *source, const struct code *code, const struct code_reader *reader,
                   site_key key, struct rule *rule)
{
    const struct region *region = code->module->kind == FRAME_NATIVE
                                      ? NULL
                                      : find_region((struct dotnet *)source, key_address(key));
    if (!region)
        return false;
    if (((struct dotnet *)source)->lacks_setting && !source->layer.space->has_journal)
        source_notice(source,
                      ".NET names its methods only if asked to when it starts: run it "
                      "under `unspool record`, or with DOTNET_PerfMapEnabled=2" STUB_SETTING);
    if (!region->image)
        return unwind_compiled(source_process(source), code, reader, key, rule) ||
               unwind_stub(source, code, key, rule);
    const struct runtime_function *function =
        runtime_function_find(region->functions, region->count, key_address(key) - region->image);
    return function && runtime_function_rule(reader, region->image, function, key, rule);
}

static enum frame_tier tier_of(const char *tag)
{
    if (g_ascii_strncasecmp(tag, "[PreJIT", strlen("[PreJIT")) == 0)
        return TIER_PRECOMPILED;
    if (strstr(tag, "Optimized"))
        return TIER_OPTIMIZED;
    return strstr(tag, "Jitted") || strstr(tag, "Instrumented") ? TIER_BASELINE : TIER_UNKNOWN;
}

/* "int32 [assembly] Space.Type`1[Argument]::Method(parameters)[Tier]" is Space.Type`1.Method. */
static void read_name(struct announced *function)
{
    const char *text = function->text, *method = strstr(text, "::");
    const char *parameters = method ? strchr(method, '(') : NULL, *tag = strrchr(text, ')');
    const char *type = parameters ? g_strrstr_len(text, method - text, "] ") : NULL;
    if (!type || tag < parameters)
        return;
    type += strlen("] ");
    method += strlen("::");
    int type_length = (int)MIN(strcspn(type, "["), (size_t)(method - strlen("::") - type));
    function->name =
        g_strdup_printf("%.*s.%.*s", type_length, type, (int)(parameters - method), method);
    function->module.tier = tier_of(tag + 1);
}

static const char *find_setting(char **environment, const char *name)
{
    g_autofree char *variable = g_strconcat("DOTNET_", name, NULL);
    g_autofree char *old_variable = g_strconcat("COMPlus_", name, NULL);
    const char *value = g_environ_getenv(environment, variable);
    return value ? value : g_environ_getenv(environment, old_variable);
}

static bool open_runtime(struct source *source)
{
    /* A program published as a single file has the runtime linked in. */
    if (!g_str_has_suffix(source->library->module->path, "/libcoreclr.so") &&
        !source_symbol(source, "DotNetRuntimeInfo"))
        return false;
    struct dotnet *self = (struct dotnet *)source;
    g_auto(GStrv) environment = process_words(source_process(source), "environ");
    self->lacks_setting = environment[0] && !find_setting(environment, "PerfMapEnabled");
    self->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    g_array_set_clear_func(self->regions, clear_region);
    source->layer.space->dialect = read_name;
    return true;
}

static void close_runtime(struct source *source)
{
    g_array_unref(((struct dotnet *)source)->regions);
}

const struct source_type dotnet_source = {sizeof(struct dotnet), open_runtime,
                                          .close = close_runtime, .unwind = unwind};

static char *add_settings(GStrv *environment, char **command G_GNUC_UNUSED)
{
    if (find_setting(*environment, "PerfMapEnabled"))
        return NULL;
    *environment = g_environ_setenv(*environment, "DOTNET_PerfMapEnabled", JITDUMP_ONLY, TRUE);
    if (find_setting(*environment, "PerfMapStubGranularity"))
        return g_strdup("DOTNET_PerfMapEnabled=" JITDUMP_ONLY);
    *environment = g_environ_setenv(*environment, "DOTNET_PerfMapStubGranularity", NO_STUBS, TRUE);
    return g_strdup("DOTNET_PerfMapEnabled=" JITDUMP_ONLY STUB_SETTING);
}

static struct caused_files name_files(const char *added G_GNUC_UNUSED, char **environment,
                                      char **arguments G_GNUC_UNUSED, pid_t pid)
{
    const char *folder = find_setting(environment, "PerfMapJitDumpPath");
    if (g_strcmp0(find_setting(environment, "PerfMapEnabled"), JITDUMP_ONLY) != 0)
        return (struct caused_files){0};
    return (struct caused_files){g_strdup_printf("%s/jit-%d.dump", folder ? folder : "/tmp", pid)};
}

const struct launch_setting dotnet_setting = {
    ".NET", add_settings, name_files, {"jit-"}, "[System.Private.CoreLib]"};
