/*
 * Each address is described once, in three steps. The mappings and the sources say which code is
 * there, and a table gives its rule if it has one. The instructions then say whether it is one of
 * the system's stubs, and whether a call leads there. Last, code without a table gets its rule from
 * its runtime or from its instructions, and those overrule any table where stacks are switched.
 */
#include "code/site_resolver.h"

#include "process/read_cache.h"
#include "unwind/stack_switches.h"

enum {
    MAX_INFERRED_FUNCTION = 1 << 20,
    FINGERPRINTED_STRETCH = 128,
};

struct instructions {
    struct code_reader reader;
    const struct process *process;
    const struct code *code;
};

static size_t read_instructions(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct instructions *self = context;
    struct module *module = self->code->module;
    return module->ops->read ? module->ops->read(module, address - self->code->bias, bytes, size)
                             : process_read(self->process, address, bytes, size);
}

static const struct code_reader *open_instructions(struct instructions *self,
                                                   const struct address_space *space,
                                                   const struct code *code)
{
    *self = (struct instructions){{read_instructions, self}, &space->context.process, code};
    return &self->reader;
}

static bool find_function(const struct code *code, uint64_t address, struct range *function)
{
    if (!module_function(code->module, address - code->bias, function))
        return false;
    function->start += code->bias;
    function->end += code->bias;
    return true;
}

static bool find_function_quickly(const struct code *code, uint64_t address, struct range *function)
{
    struct module *module = code->module;
    struct range found;
    if (!module->ops->quick_function ||
        !module->ops->quick_function(module, address - code->bias, &found))
        return false;
    *function = (struct range){found.start + code->bias, found.end + code->bias};
    return true;
}

static bool find_rule(const struct code *code, uint64_t address, struct rule *rule)
{
    struct module *module = code->module;
    return module->ops->rule && module->ops->rule(module, address - code->bias, rule);
}

/* A function's rare paths may have a symbol or a table of their own, but begin with its frame. */
static bool starts_with_frame(const struct code *code, struct range function)
{
    struct rule rule = {0};
    bool has_frame = find_rule(code, function.start, &rule) && rule.kind == RULE_OFFSET &&
                     (rule.base != REGISTER_SP || rule.offset != WORD_SIZE);
    rule_clear(&rule);
    return has_frame;
}

static bool infer_from_entry(struct code *code, const struct code_reader *reader, site_key key,
                             struct rule *rule)
{
    struct range function;
    if (!find_function(code, key_address(key), &function) ||
        function.end - function.start > MAX_INFERRED_FUNCTION || starts_with_frame(code, function))
        return false;
    if (!code->inferred)
        code->inferred =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)function_rules_free);
    struct function_rules *rules =
        g_hash_table_lookup(code->inferred, GSIZE_TO_POINTER(function.start));
    if (!rules) {
        rules = function_rules_new(reader, function);
        g_hash_table_insert(code->inferred, GSIZE_TO_POINTER(function.start), rules);
    }
    return function_rules_at(rules, key_pc(key), rule);
}

static void infer(void *context, const struct site *site, struct rule *rule)
{
    struct code *code = ((const struct code_site *)site)->described;
    struct instructions instructions;
    const struct code_reader *reader = open_instructions(&instructions, context, code);
    if (infer_from_entry(code, reader, site->key, rule))
        return;

    struct range seen;
    bool is_caller = key_is_return(site->key);
    /* Only compiled files are sure to follow the conventions that the guess relies on. */
    if (!infer_from_return(reader, key_pc(site->key), is_caller, rule, &seen) && is_caller &&
        code->module->kind == FRAME_NATIVE)
        infer_from_prologue(reader, key_pc(site->key), rule);
    if (code->lifetime == LIFETIME_UNANNOUNCED) {
        /* The rule holds for as long as the instructions at both ends of the path do. */
        code_read_fingerprint(code, instructions.process, key_address(site->key),
                              FINGERPRINTED_STRETCH);
        if (seen.end > key_address(site->key) + FINGERPRINTED_STRETCH)
            code_read_fingerprint(code, instructions.process, seen.end - FINGERPRINTED_STRETCH,
                                  FINGERPRINTED_STRETCH);
    }
}

static bool ask_runtimes(const struct address_space *space, struct code_site *self,
                         const struct code_reader *reader)
{
    for (guint i = 0; i < space->sources.open->len; i++) {
        struct source *source = source_set_at(&space->sources, i);
        bool is_asked = self->site.rule.kind == RULE_NONE ||
                        (source->type->doubts_tables && self->module == source->library->module);
        if (!is_asked || !source->type->unwind || !source->type->unwind(source, self, reader))
            continue;
        if (self->named->lifetime == LIFETIME_UNANNOUNCED)
            code_read_fingerprint(self->named, &space->context.process, key_address(self->site.key),
                                  FINGERPRINTED_STRETCH);
        return true;
    }
    return false;
}

/* The richest source to know the address names it, and the richest to have a rule gives that. */
static void ask_sources(struct address_space *space, struct code_site *self, bool may_search)
{
    uint64_t address = key_address(self->site.key);
    for (guint i = 0; i < source_set_useful(&space->sources) && !self->described; i++) {
        struct source *source = source_set_at(&space->sources, i);
        if (may_search && source->type->search && !range_map_find(&source->map, address))
            source->type->search(source, address);
        struct code *code = range_map_find(&source->map, address);
        if (code && !self->named)
            self->named = code_ref(code);
        if (code && find_rule(code, address, &self->site.rule))
            self->described = code_ref(code);
    }
}

/* An interpreter's JIT makes a page writable to add to it, even below a frame that will return
 * there. */
static void ask_interpreters(struct address_space *space, struct code_site *self)
{
    uint64_t address = key_address(self->site.key);
    for (guint i = 0; i < space->sources.open->len && !self->named; i++) {
        struct source *source = source_set_at(&space->sources, i);
        if (!source->type->is_interpreter || !source->type->search)
            continue;
        if (!range_map_find(&source->map, address))
            source->type->search(source, address);
        struct code *code = range_map_find(&source->map, address);
        if (code)
            self->named = code_ref(code);
        if (code && find_rule(code, address, &self->site.rule))
            self->described = code_ref(code);
    }
}

static struct code *unannounced_code(const struct address_space *space, const struct code *mapping,
                                     uint64_t address)
{
    struct code *code = code_new(module_ref(mapping->module), LIFETIME_UNANNOUNCED);
    code_add_range(code, address, address + 1);
    code->first_poll = space->context.polls;
    return code;
}

/* Sets `named`, and `described` with the rule if a table has one. */
static bool find_code(struct address_space *space, struct code_site *self)
{
    uint64_t address = key_address(self->site.key);
    struct code *mapping = range_map_find(&space->mappings, address);
    struct code *matched = range_map_find(&space->matched, address);
    if (matched && find_rule(matched, address, &self->site.rule)) {
        self->named = code_ref(matched);
        self->described = code_ref(matched);
    } else if (mapping && mapping->module->kind == FRAME_JIT) {
        ask_sources(space, self, true);
    }
    if (!self->named && (!mapping || mapping->module->kind == FRAME_JIT)) {
        /* Unless the kernel is telling us of new mappings, this may be one. */
        guint sources = space->sources.open->len;
        bool was_mapped = mapping;
        address_space_refresh(space);
        source_set_poll_in_walk(&space->sources);
        mapping = range_map_find(&space->mappings, address);
        /* That poll may also have met code that was registered only after the search. */
        if (mapping && mapping->module->kind == FRAME_JIT)
            ask_sources(space, self, !was_mapped || space->sources.open->len != sources);
    }
    if (!mapping)
        ask_interpreters(space, self);
    if (self->named || !mapping)
        return self->named;
    self->named = mapping->module->kind == FRAME_JIT ? unannounced_code(space, mapping, address)
                                                     : code_ref(mapping);
    if (find_rule(self->named, address, &self->site.rule))
        self->described = code_ref(self->named);
    return true;
}

static enum arrival explain_return(const struct code_site *self, const struct code_reader *reader)
{
    uint64_t pc = key_pc(self->site.key);
    uint8_t byte;
    struct range function;
    if (rule_interrupts(&self->site.rule) || arch_follows_call(reader, pc))
        return ARRIVAL_EXPECTED;
    /* The instructions go with the process, and its last samples come after that. */
    if (self->site.rule.kind != RULE_NONE && reader->read(reader->context, pc - 1, &byte, 1) == 0)
        return ARRIVAL_EXPECTED;
    if (find_function(self->named, pc, &function) && function.start == pc)
        return arch_is_return_hook(reader, function) ? ARRIVAL_DIVERTED : ARRIVAL_FUNCTION_START;
    return self->site.rule.kind == RULE_NONE && arch_is_dead_end(reader, pc) ? ARRIVAL_DEAD_END
                                                                             : ARRIVAL_UNEXPLAINED;
}

/* Returns whether the site is in code that leaves its stack, and has been given a rule for that. */
static bool mind_switches(struct code_site *self, const struct code_reader *reader)
{
    struct site *site = &self->site;
    enum rule_kind kind = site->rule.kind;
    if ((kind != RULE_NONE && kind != RULE_OFFSET && kind != RULE_GENERAL && kind != RULE_LINKED) ||
        rule_interrupts(&site->rule) || !switch_may_be_near(reader, site->key))
        return false;
    struct range function = {0};
    if ((find_function_quickly(self->described, key_address(site->key), &function) ||
         find_function(self->described, key_address(site->key), &function)) &&
        starts_with_frame(self->described, function))
        return false;
    return switch_rule(reader, function, site->key, &site->rule);
}

/* A signal handler's way back and a thread's first frame are known by their instructions. */
static void recognise_stubs(struct site *site, const struct code_reader *reader)
{
    uint64_t pc = key_pc(site->key);
    bool is_return = key_is_return(site->key), lacks_rule = site->rule.kind == RULE_NONE;
    /* A thread that is inside the first one's system call has its pc past the end of it. */
    if (arch_is_sigreturn(reader, pc) ||
        (lacks_rule && !is_return && arch_is_sigreturn(reader, pc - SYSTEM_CALL_SIZE))) {
        rule_clear(&site->rule);
        site->rule.kind = RULE_SIGNAL;
    } else if (is_return && arch_is_thread_start(reader, pc)) {
        rule_clear(&site->rule);
        site->rule.kind = RULE_ROOT;
    } else if ((lacks_rule || HAS_LINK_REGISTER) && !is_return) { /* whose tables run on past it */
        site->follows_clone = arch_follows_clone(reader, pc);
    }
}

static void recognise(struct code_site *self, const struct code_reader *reader)
{
    CACHE_READS();
    recognise_stubs(&self->site, reader);
    if (key_is_return(self->site.key))
        self->site.arrival = explain_return(self, reader);
}

/* Nothing tells of memory being unmapped. A stack that leads there is cut as for replaced code. */
static void notice_if_gone(struct code_site *self, const struct process *process)
{
    uint8_t byte;
    if (self->named->lifetime != LIFETIME_UNANNOUNCED ||
        PROCESS_READ(process, key_address(self->site.key), &byte))
        return;
    self->site.arrival = ARRIVAL_EXPECTED;
    self->named->is_broken = true;
    self->named->last_seen = 0;
}

static bool describe(void *context, struct site *site)
{
    struct code_site *self = (struct code_site *)site;
    if (!find_code(context, self))
        return false;
    if (!self->described)
        self->described = code_ref(self->named);
    self->module = self->named->module;
    self->address = key_address(site->key) - self->named->bias;

    struct instructions instructions;
    const struct code_reader *reader = open_instructions(&instructions, context, self->named);
    recognise(self, reader);
    bool is_runtimes = ask_runtimes(context, self, reader);
    if (!is_runtimes && !mind_switches(self, reader) && site->rule.kind == RULE_NONE)
        infer(context, site, &site->rule);
    else if (!is_runtimes && self->named->lifetime == LIFETIME_UNANNOUNCED)
        code_read_fingerprint(self->named, instructions.process, key_address(site->key),
                              FINGERPRINTED_STRETCH);
    notice_if_gone(self, instructions.process);
    return true;
}

static bool is_return_address(void *context, uint64_t word)
{
    const struct address_space *space = context;
    const struct code *mapping = range_map_find(&space->mappings, word - 1);
    struct instructions instructions;
    return mapping && arch_follows_call(open_instructions(&instructions, space, mapping), word);
}

static size_t read_memory(void *process, uint64_t address, void *bytes, size_t size)
{
    return process_read(process, address, bytes, size);
}

/* From the process, since the way may lead through a slot that the loader has filled. */
static bool may_call(void *context, uint64_t return_address, uint64_t function)
{
    struct address_space *space = context;
    return arch_may_call(&(struct code_reader){read_memory, &space->context.process},
                         return_address, function);
}

static void release(struct site *site)
{
    struct code_site *self = (struct code_site *)site;
    code_unref(self->named);
    code_unref(self->described);
}

const struct site_resolver code_resolver = {sizeof(struct code_site), describe, infer,
                                            is_return_address,        may_call, release};
