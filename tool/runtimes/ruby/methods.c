#include "runtimes/ruby/methods.h"

#include "base/ranges.h"
#include "code/script_functions.h"
#include "elf/function_pieces.h"

enum {
    USES_BEFORE_ASKING_AGAIN =
        64 /* since a class gets its name when it is assigned to a constant */
};

void ruby_method_free(void *element)
{
    struct ruby_method *method = element;
    code_unref(method->cached.code);
    g_clear_pointer(&method->function, module_unref);
    g_clear_pointer(&method->library, module_unref);
    g_clear_pointer(&method->native, g_array_unref);
    g_free(method->prefix);
    g_free(method);
}

static struct ruby_method *read_method(struct ruby_cache *cache, const struct ruby_heap *heap,
                                       uint64_t address, const uint8_t *entry)
{
    uint8_t definition[DEFINITION_SIZE];
    uint64_t defined_at = word_in(entry, ENTRY_DEFINITION);
    if (!ruby_read(heap, defined_at, definition, sizeof definition))
        return NULL;
    struct code *code = ruby_cache_new_code(cache);
    code_add_fingerprint(code, address + KIND_BYTE, entry + KIND_BYTE, 1);
    code_add_fingerprint(code, address + ENTRY_DEFINITION, entry + ENTRY_DEFINITION,
                         SLOT_SIZE - ENTRY_DEFINITION);
    code_add_fingerprint(code, defined_at + DEFINITION_BODY, definition + DEFINITION_BODY,
                         DEFINITION_SIZE - DEFINITION_BODY);
    struct ruby_method *method = g_new(struct ruby_method, 1);
    *method = (struct ruby_method){{code},
                                   .type = definition[0] & DEFINITION_TYPE_MASK,
                                   .owner = word_in(entry, ENTRY_OWNER),
                                   .id = word_in(definition, DEFINITION_NAME),
                                   .body = word_in(definition, DEFINITION_BODY)};
    ruby_cache_add(cache, address, &method->cached);
    return method;
}

static struct ruby_method *find_method(struct ruby_cache *cache, const struct ruby_heap *heap,
                                       uint64_t address)
{
    for (int tries = 0; tries < 2; tries++) {
        struct ruby_method *method = ruby_cache_find(cache, address);
        uint8_t slot[SLOT_SIZE];
        if (method || ruby_object(heap, address, slot) != TYPE_INTERNAL)
            return method;
        unsigned kind = slot[KIND_BYTE] & KIND_MASK;
        if (kind != KIND_SPECIAL_VARIABLES)
            return kind == KIND_METHOD_ENTRY ? read_method(cache, heap, address, slot) : NULL;
        address = word_in(slot, SPECIAL_VARIABLES_ENTRY);
    }
    return NULL;
}

struct ruby_method *ruby_method_at(struct ruby_cache *cache, const struct ruby_heap *heap,
                                   struct ruby_names *names, uint64_t entry)
{
    struct ruby_method *method = find_method(cache, heap, entry);
    if (!method || method->prefix || method->uses_without_prefix++ % USES_BEFORE_ASKING_AGAIN != 0)
        return method;
    method->prefix = ruby_method_prefix(names, method->owner);
    if (!ruby_cache_is_current(cache, &method->cached))
        g_clear_pointer(&method->prefix, g_free);
    if (method->prefix)
        g_clear_pointer(&method->function, module_unref);
    return method;
}

/* Many such functions end by jumping to another, which then stands in their place. */
static void find_native(struct ruby_method *method, const struct source *source)
{
    const struct code_site *site =
        (struct code_site *)sites_get(source->map.context->sites, key_of_pc(method->body));
    struct module *library = site ? site->module : source->library->module;
    method->library = module_ref(library);
    struct range own, other;
    if (!site || !library->ops->read || !module_function(library, site->address, &own)) {
        method->native = g_array_new(FALSE, FALSE, sizeof(struct range));
        return;
    }
    method->native = function_pieces(library, site->address);
    uint64_t target = arch_find_jump_out(&(struct code_reader){library->ops->read, library},
                                         own.start, own.start, own.end);
    if (target && !ranges_find(method->native, target) &&
        module_function(library, target, &other)) {
        g_array_append_val(method->native, other);
        ranges_sort(method->native);
    }
}

struct module *ruby_method_function(struct ruby_method *method, struct ruby_names *names,
                                    GHashTable *functions)
{
    if (method->function || method->type != DEFINED_IN_C)
        return method->function;
    const char *bare = ruby_symbol_name(names, method->id);
    if (!bare)
        return NULL;
    if (!method->library)
        find_native(method, names->source);
    g_autofree char *name = g_strconcat(method->prefix ?: "", bare, NULL);
    method->function =
        module_ref(script_function(functions, FRAME_INTERPRETED, name, method->library->path));
    return method->function;
}
