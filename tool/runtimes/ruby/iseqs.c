#include "runtimes/ruby/iseqs.h"

#include "code/script_functions.h"
#include "runtimes/ruby/lines.h"

void ruby_iseq_free(void *element)
{
    struct ruby_iseq *iseq = element;
    code_unref(iseq->cached.code);
    g_clear_pointer(&iseq->lines, g_array_unref);
    g_clear_pointer(&iseq->function, module_unref);
    g_free(iseq->label);
    g_free(iseq->file);
    g_free(iseq->prefix);
    g_free(iseq);
}

/* The others are such as "<main>", "<class:Set>" and "singleton class". */
static const char *method_in(const char *label)
{
    const char *in = g_strrstr(label, " in "), *base = in ? in + strlen(" in ") : label;
    return (base[0] == '<' && g_ascii_isalpha(base[1])) || strchr(base, ' ') ? NULL : base;
}

/* It is a string, or a pair of the path as it was given and the real one, which may be nil. */
static char *read_path(const struct ruby_heap *heap, uint64_t path, struct code *code)
{
    uint8_t slot[SLOT_SIZE];
    if (ruby_object(heap, path, slot) == TYPE_ARRAY && (word_in(slot, 0) & ARRAY_IS_EMBEDDED)) {
        code_add_fingerprint(code, path + PATH_GIVEN, slot + PATH_GIVEN, PATH_END - PATH_GIVEN);
        path = word_in(slot, word_in(slot, PATH_REAL) >= PAGE_BYTES ? PATH_REAL : PATH_GIVEN);
    }
    return ruby_string(heap, path, code);
}

/*
 * A recipe cannot tell how long the index of lines is, so lines are read from the process. If the
 * iseq has gone by then, its frame has none.
 */
static bool read_iseq(struct ruby_cache *cache, const struct ruby_heap *heap, uint64_t address,
                      struct ruby_iseq *iseq)
{
    uint8_t slot[SLOT_SIZE], body[LARGEST_BODY];
    size_t size = heap->layout->body_lines + LINES_SIZE;
    if (ruby_object(heap, address, slot) != TYPE_INTERNAL ||
        (slot[KIND_BYTE] & KIND_MASK) != KIND_ISEQ ||
        !ruby_read(heap, word_in(slot, ISEQ_BODY), body, size))
        return false;
    struct code *code = iseq->cached.code;
    code_add_fingerprint(code, address + ISEQ_BODY, slot + ISEQ_BODY, WORD_SIZE);
    code_add_fingerprint(code, word_in(slot, ISEQ_BODY), body, size);
    iseq->label = ruby_string(heap, word_in(body, BODY_LABEL), code);
    iseq->file = read_path(heap, word_in(body, BODY_PATH), code);
    if (!iseq->label || !iseq->file)
        return false;
    iseq->method = method_in(iseq->label);
    iseq->instructions = word_in(body, BODY_INSTRUCTIONS);
    iseq->words = (uint32_t)word_in(body, BODY_WORDS);
    iseq->lines = ruby_lines_read(heap->process, body + heap->layout->body_lines, iseq->words);
    if (!ruby_cache_is_current(cache, &iseq->cached))
        g_array_set_size(iseq->lines, 0);
    return true;
}

struct ruby_iseq *ruby_iseq_at(struct ruby_cache *cache, const struct ruby_heap *heap,
                               uint64_t address)
{
    struct ruby_iseq *iseq = ruby_cache_find(cache, address);
    if (iseq)
        return iseq;
    iseq = g_new0(struct ruby_iseq, 1);
    iseq->cached.code = ruby_cache_new_code(cache);
    if (read_iseq(cache, heap, address, iseq))
        ruby_cache_add(cache, address, &iseq->cached);
    else
        g_clear_pointer(&iseq, ruby_iseq_free);
    return iseq;
}

bool ruby_iseq_line(const struct ruby_iseq *iseq, uint64_t pc, uint32_t *line)
{
    uint64_t next = (pc - iseq->instructions) / WORD_SIZE;
    if (next > iseq->words)
        return false;
    next = MAX(next, 1);
    *line = ruby_line_of(iseq->lines, (struct range){next - 1, next});
    return true;
}

uint32_t ruby_iseq_only_line(const struct ruby_iseq *iseq, struct range instructions)
{
    return ruby_line_of(iseq->lines,
                        (struct range){(instructions.start - iseq->instructions) / WORD_SIZE,
                                       (instructions.end - iseq->instructions) / WORD_SIZE});
}

struct module *ruby_iseq_function(struct ruby_iseq *iseq, GHashTable *functions, const char *prefix)
{
    if (iseq->function && g_strcmp0(prefix, iseq->prefix) == 0)
        return iseq->function;
    g_autoptr(GString) name = g_string_new(iseq->label);
    if (prefix && iseq->method)
        g_string_insert(name, iseq->method - iseq->label, prefix);
    g_free(iseq->prefix);
    iseq->prefix = g_strdup(prefix);
    g_clear_pointer(&iseq->function, module_unref);
    iseq->function =
        module_ref(script_function(functions, FRAME_INTERPRETED, name->str, iseq->file));
    return iseq->function;
}
