/* Jitdumps, with the lines and unwind tables in them. */
#include <elf.h>

#include "../programs/jit_kit.h"
#include "fuzz.h"
#include "jit_log.h"

void fuzz(const uint8_t *bytes, size_t size)
{
    fuzz_jit_log(&jitdump_source, bytes, size);
}

enum record_type {
    LOAD,
    MOVE,
    LINES,
    UNWINDING = 4
};

static void add_record(GString *dump, enum record_type type, const uint64_t *words, size_t size,
                       const char *text, const void *rest, size_t rest_size)
{
    size_t text_size = text ? strlen(text) + 1 : 0;
    const uint32_t header[4] = {type, sizeof header + size + text_size + rest_size};
    g_string_append_len(dump, (const char *)header, sizeof header);
    g_string_append_len(dump, (const char *)words, (gssize)size);
    g_string_append_len(dump, text, (gssize)text_size);
    g_string_append_len(dump, rest, (gssize)rest_size);
}

#define WORDS(...) (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})

void fuzz_make_seeds(void)
{
    uint8_t code[32];
    struct jit_function function;
    jit_begin(&function, "", code, 8);
    jit_end(&function);

    const uint32_t header[10] = {0x4A695444, 1, sizeof header, EM_X86_64};
    g_autoptr(GString) dump = g_string_new_len((const char *)header, sizeof header);
    for (uint64_t i = 0, at = 0x1000; announced_names[i]; i++, at += 8) {
        add_record(dump, LINES, WORDS(at, 1, at + 64 * (i % 2), 12), "app.js", NULL, 0);
        add_record(dump, UNWINDING, WORDS(sizeof function.eh_frame, 20, 0), NULL, function.eh_frame,
                   sizeof function.eh_frame);
        add_record(dump, LOAD, WORDS(0, at, at, function.size, i), announced_names[i], code,
                   function.size);
        add_record(dump, MOVE, WORDS(0, at, at, at + 0x100, function.size, i), NULL, NULL, 0);
        fuzz_add_seed(dump->str, dump->len);
    }
}
