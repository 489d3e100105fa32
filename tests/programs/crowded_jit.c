/*
 * crowded_jit library|gdb FUNCTIONS SECONDS
 *
 * Keeps that many generated functions, runs them all in turn, and replaces 1,000 of them in each
 * second. They are announced through <unspool/jit.h>, or through a GDB list of the program's own.
 * One named jit_a calls leaf_a and one named jit_b calls leaf_b, and each replaces the other.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include <unspool/jit.h>

#include "jit_kit.h"

enum {
    SLOT_SIZE = 32,
    REPLACEMENTS_PER_SECOND = 1000,
    STRIDE = 7919
};

static struct jit_function *listed; /* NULL if the library is used */
static uint8_t *code;
static bool *is_b;

#define LEAF(name, turns)                            \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        for (volatile int turn = 0; turn < (turns);) \
            turn++;                                  \
    }
LEAF(leaf_a, 20000)
LEAF(leaf_b, 20001) /* or the compiler would make them one */

static void generate(size_t slot)
{
    struct jit_function unlisted, *function = listed ? &listed[slot] : &unlisted;
    jit_begin(function, is_b[slot] ? "jit_b" : "jit_a", code + slot * SLOT_SIZE,
              is_b[slot] ? 216 : 24);
    uint32_t opened = function->size;
    jit_emit_call(function, is_b[slot] ? leaf_b : leaf_a);
    jit_end(function);
    if (listed) {
        jit_tell_debugger(function, false);
        return;
    }
    const usp_jit_step steps[] = {{opened, USP_JIT_BASE, USP_JIT_SP, function->frame_size + 8},
                                  {function->size - 1, USP_JIT_BASE, USP_JIT_SP, 8}};
    if (usp_jit_announce(&(usp_jit_function){sizeof(usp_jit_function), function->name,
                                             function->code, function->size, .steps = steps,
                                             .step_count = 2}) != 0)
        abort();
}

static void replace(size_t slot)
{
    if (listed)
        jit_untell_debugger(&listed[slot]);
    else if (usp_jit_retire(code + slot * SLOT_SIZE) != 0)
        abort();
    is_b[slot] = !is_b[slot];
    generate(slot);
}

static double seconds_since(clock_t start)
{
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
    size_t count = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    if (count == 0)
        return EXIT_FAILURE;
    code = mmap(NULL, count * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    is_b = calloc(count, sizeof *is_b);
    listed = strcmp(argv[1], "gdb") == 0 ? calloc(count, sizeof *listed) : NULL;
    for (size_t slot = 0; slot < count; slot++) {
        is_b[slot] = slot % 2;
        generate(slot);
    }
    puts("ready");
    fflush(stdout);

    size_t replaced = 0, next = 0;
    for (clock_t start = clock(); seconds_since(start) < strtod(argv[3], NULL);) {
        for (; (double)replaced < seconds_since(start) * REPLACEMENTS_PER_SECOND; replaced++)
            replace(replaced * STRIDE % count);
        for (int call = 0; call < 50; call++)
            ((void (*)(void))(code + next++ * 101 % count * SLOT_SIZE))();
    }
    return EXIT_SUCCESS;
}
