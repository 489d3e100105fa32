/*
 * The BEAM compiles each module as it loads it, and lists it for debuggers (modules.c). Its code
 * runs on the stack of an Erlang process, which a crossing reads (walk.c). While that code is in a
 * call to C, the thread is on its scheduler's stack, and a recipe has to copy the process's.
 */
#include "runtimes/beam/beam.h"

#include "code/allocator.h"
#include "elf/elf_module.h"
#include "runtimes/beam/modules.h"
#include "runtimes/beam/walk.h"
#include "runtimes/runtime.h"

enum {
    FIRST_MARGIN = 2048,
    KEYS_IN_THREAD = 32,
    USUAL_KEY = 4,
    MAX_HUNTS = 64,
};

extern const struct runtime beam_runtime;

static bool walk_list(struct registry *registry)
{
    const struct process *process = source_process(&registry->source);
    struct beam_descriptor descriptor;
    if (!PROCESS_READ(process, ((struct beam *)registry)->descriptor, &descriptor))
        return false;
    registry->source.map.context->has_lost_code |= descriptor.action == BEAM_UNREGISTERED;
    struct beam_entry entry;
    for (uint64_t at = descriptor.first_entry; at; at = entry.next)
        if (!PROCESS_READ(process, at, &entry) ||
            !registry_visit(registry, (struct registration){at, entry.description, entry.size}))
            return false;
    return true;
}

/* By the time that it has compiled its scheduler, the emulator has made its threads' keys. */
static void note_start(struct beam *self, struct range scheduler)
{
    struct source *source = &self->registry.source;
    const struct process *process = source_process(source);
    self->has_started = source->has_new_recipe = true;
    self->is_read = beam_find_fields(process, scheduler, &self->fields);
    if (!self->is_read)
        source_notice(source,
                      "Erlang's functions have no callers: %s was built not to run them "
                      "on their processes' stacks",
                      source->library->module->path);
    uint32_t key;
    uint64_t getter = source_symbol(source, "erts_get_scheduler_data");
    if (!PROCESS_READ(process, beam_find_variable(process, getter), &key) || key >= KEYS_IN_THREAD)
        key = USUAL_KEY;
    self->scheduler_slot = GLIBC_VALUES + key * GLIBC_KEY_SIZE;
}

static struct code *load_module(struct registry *registry, const struct registration *entry)
{
    struct beam *self = (struct beam *)registry;
    const struct process *process = source_process(&registry->source);
    struct code *code = beam_code_new(process, entry, &self->crossing);
    if (!code) {
        self->has_frame_pointers |= beam_announces_frame_pointers(process, entry);
        return NULL;
    }
    struct range scheduler = beam_scheduler_in(code);
    if (scheduler.start && !self->has_started)
        note_start(self, scheduler);
    g_ptr_array_add(self->arrivals, code_ref(code));
    return code;
}

/*
 * Most programs load modules all the while and never purge one. Until this one does, a new module
 * has taken nobody's place, so it is good for earlier samples too. Nor need it be checked at each
 * sample: its successor would come at the head of the list, which is polled first.
 */
static void greet_arrivals(struct beam *self)
{
    struct process_context *context = self->registry.source.map.context;
    self->arrival_count += self->arrivals->len;
    context->has_lost_code |= g_hash_table_size(self->registry.owners) < self->arrival_count;
    for (guint i = 0; i < self->arrivals->len && !context->has_lost_code; i++)
        ((struct code *)self->arrivals->pdata[i])->lifetime = LIFETIME_PERMANENT;
    if (self->arrivals->len > 0 && context->has_lost_code)
        g_hash_table_remove_all(self->keepers);
    g_ptr_array_set_size(self->arrivals, 0);
}

static void poll_list(struct source *source)
{
    registry_poll(source);
    greet_arrivals((struct beam *)source);
}

static void search_list(struct source *source, uint64_t address)
{
    struct beam *self = (struct beam *)source;
    if (!self->descriptor && self->hunts++ < MAX_HUNTS)
        self->descriptor =
            beam_hunt_descriptor(source_process(source), source_section(source, ".data"));
    registry_search(source, address);
    greet_arrivals(self);
}

/* From a thread to its scheduler, to the process that this is running, to its stack. */
static void add_recipe(const struct source *source, struct recipe *recipe)
{
    enum {
        SLOT,
        SCHEDULER,
        PROCESS
    };
    const struct beam *self = (const struct beam *)source;
    const struct beam_fields *fields = &self->fields;
    const struct recipe_step steps[] = {
        [SLOT] = {.is_passed = true, .links = {{LINK_POINTER, SCHEDULER}}},
        [SCHEDULER] = {.is_passed = true, .links = {{LINK_POINTER, PROCESS, BEAM_CURRENT_PROCESS}}},
        [PROCESS] = {fields->resume_at, fields->resume_at + WORD_SIZE, .mark = BEAM_MARK_PROCESS,
                     .links = {{LINK_SPAN, RECIPE_RUN, fields->stack_top, .back = self->margin,
                                .length = fields->stack_end}}},
    };
    if (self->is_read)
        recipe_add(recipe, &(struct recipe_start){self->scheduler_slot, SLOT, true}, 1, steps,
                   G_N_ELEMENTS(steps));
}

/* In the file. Empty if it has no such symbol. */
static struct range function_named(const struct source *source, const char *name)
{
    struct range function;
    uint64_t address = elf_module_symbol(source->library->module, name);
    return address && module_function(source->library->module, address, &function)
               ? function
               : (struct range){0};
}

/* A build that is stripped of the symbol still lies in a folder that is named for its version. */
static int find_version(const struct source *source)
{
    struct module *file = source->library->module;
    uint64_t address = elf_module_symbol(file, "etp_erts_version");
    struct cursor bytes = elf_loaded_bytes(elf_module_handle(file), address, 32, 0);
    const char *text = address ? cursor_string(&bytes) : NULL;
    return text ? version_after("^", text) : version_after("/erts-", file->path);
}

static bool has_jit(const struct source *source)
{
    struct range data = source_section(source, ".rodata");
    struct cursor bytes =
        elf_loaded_bytes(elf_module_handle(source->library->module),
                         data.start - source->library->bias, data.end - data.start, 0);
    return bytes.left && memmem(bytes.at, bytes.left, "::codeHeader", strlen("::codeHeader"));
}

/* Every library is asked, so this must not search for symbols. */
static bool may_be_emulator(const struct source *source)
{
    g_autofree char *name = g_path_get_basename(source->library->module->path);
    return g_str_has_prefix(name, "beam.");
}

static bool open_emulator(struct source *source)
{
    static const struct registry_ops ops = {walk_list, load_module};
    struct beam *self = (struct beam *)source;
    if (!may_be_emulator(source) || !source_symbol(source, "enif_alloc"))
        return false;
    int version = find_version(source);
    if (!runtime_admits(&beam_runtime, version, source))
        return false;
    if (!has_jit(source)) {
        source_notice(source, "%s is shown as native code: only the BEAM's JIT is read",
                      source->library->module->path);
        return false;
    }
    self->descriptor = source_symbol(source, "__jit_debug_descriptor");
    registry_init(&self->registry, &ops);
    self->crossing.cross = beam_cross;
    self->arrivals = g_ptr_array_new_with_free_func((GDestroyNotify)code_unref);
    self->keepers = g_hash_table_new(NULL, NULL);
    self->margin = FIRST_MARGIN;
    self->fields.stack_end = version < VERSION(15, 0) ? 0x88 : 0xc8;
    self->dirty_loop = function_named(source, "erts_dirty_process_main");
    self->dirty_jobs[0] = function_named(source, "erts_call_dirty_nif");
    self->dirty_jobs[1] = function_named(source, "erts_call_dirty_bif");
    self->dirty_jobs[2] = function_named(source, "erts_execute_dirty_system_task");
    if (!self->dirty_loop.start)
        source_notice(source, "%s is stripped, so work on dirty schedulers has no Erlang callers",
                      source->library->module->path);
    return true;
}

static void close_emulator(struct source *source)
{
    struct beam *self = (struct beam *)source;
    registry_close(source);
    g_ptr_array_unref(self->arrivals);
    g_hash_table_unref(self->keepers);
}

static const struct source_type beam_source = {
    .size = sizeof(struct beam),
    .rank = RANK_OWN_FRAMES,
    .open = open_emulator,
    .poll = poll_list,
    .search = search_list,
    .close = close_emulator,
    .weave = beam_weave,
    .add_recipe = add_recipe,
    .allocator = &(const struct allocator){"the heaps of Erlang's processes",
                                           .refusal = "unspool cannot read them"},
    .is_interpreter = true,
};

extern const struct terms beam_terms;

/* Its versions are those of ERTS, which `erl` can give without starting a system. */
const struct runtime beam_runtime = {
    .name = "BEAM",
    .program = "erl",
    .version_option = "-version",
    .banner = "emulator version ",
    .known = {{VERSION(13, 0), VERSION(17, 0)}},
    .refusal = "is shown as native code: unspool reads 13 to 17, of Erlang/OTP 25 to 29",
    .reach = EITHER_WAY,
    .example = "conda install erlang=28",
    .source = &beam_source,
    .terms = &beam_terms,
};
