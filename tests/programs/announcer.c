/*
 * announcer steps|table|nothing SECONDS
 *
 * Runs outer -> inner -> leaf, of which the first two are generated and announced with that kind of
 * description.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include <unspool/jit.h>

enum {
    PAGE = 4096,
};

/* The same as the steps, with a relative address, as compilers write them. */
struct table {
    uint32_t cie_length, cie_id;
    uint8_t cie[16];
    uint32_t fde_length, distance_to_cie;
    int32_t start, size;
    uint8_t fde[16];
};

/* The code takes the frame pointer for itself, so a walk that does not restore it goes astray. */
#ifdef __x86_64__
enum {
    CALLEE = 8, /* where its address is in the code */
    BEFORE_CALL = 6,
    AFTER_CALL = 18,
};

static const uint8_t template[20] = "\x55"                     /* push %rbp */
                                    "\x31\xed"                 /* xor %ebp, %ebp */
                                    "\x90\x90\x90"             /* nop */
                                    "\x48\xb8\0\0\0\0\0\0\0\0" /* movabs $callee, %rax */
                                    "\xff\xd0"                 /* call *%rax */
                                    "\x5d"                     /* pop %rbp */
                                    "\xc3";

static const usp_jit_step steps[] = {{1, USP_JIT_BASE, USP_JIT_SP, 16},
                                     {1, USP_JIT_SAVED, USP_JIT_FP, 16},
                                     {19, USP_JIT_BASE, USP_JIT_SP, 8},
                                     {19, USP_JIT_RESTORED, USP_JIT_FP}};

#define CIE 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1
#define FDE 0, 0x41, 0x0e, 16, 0x86, 2, 0x52, 0x0e, 8, 0xc6
#else
enum {
    CALLEE = 24,
    BEFORE_CALL = 8,
    AFTER_CALL = 16,
};

static const uint32_t template[8] = {
    0xa9bc7bfd, /* stp x29, x30, [sp, #-64]! */
    0xd280001d, /* mov x29, #0 */
    0x58000090, /* ldr x16, callee */
    0xd63f0200, /* blr x16 */
    0xa8c47bfd, /* ldp x29, x30, [sp], #64 */
    0xd65f03c0, /* ret */
};

static const usp_jit_step steps[] = {
    {4, USP_JIT_BASE, USP_JIT_SP, 64},  {4, USP_JIT_SAVED, USP_JIT_FP, 64},
    {4, USP_JIT_SAVED, USP_JIT_LR, 56}, {20, USP_JIT_BASE, USP_JIT_SP, 0},
    {20, USP_JIT_RESTORED, USP_JIT_FP}, {20, USP_JIT_RESTORED, USP_JIT_LR}};

#define CIE 1, 'z', 'R', 0, 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0
#define FDE 0, 0x41, 0x0e, 64, 0x9d, 8, 0x9e, 7, 0x44, 0x0e, 0, 0xdd, 0xde
#endif

static const struct table table_template = {20, 0, {CIE}, 28, 28, 0, sizeof template, {FDE}};

static void generate(const char *how, const char *name, uint8_t *code, const void *callee)
{
    const usp_jit_line lines[] = {
        {0, 300, "first.lang"}, {BEFORE_CALL, 70, "second.lang"}, {AFTER_CALL, 71}};
    usp_jit_function function = {sizeof function, name, code, sizeof template, lines, 3};
    memcpy(code, template, function.code_size);
    memcpy(code + CALLEE, &callee, sizeof callee);
    __builtin___clear_cache((char *)code, (char *)code + sizeof template);
    struct table *table = (struct table *)(code + 64);
    *table = table_template;
    table->start = (int32_t)(code - (uint8_t *)&table->start);
    if (strcmp(how, "steps") == 0) {
        function.steps = steps;
        function.step_count = sizeof steps / sizeof *steps;
    } else if (strcmp(how, "table") == 0) {
        function.eh_frame = table;
        function.eh_frame_size = sizeof *table;
    }
    if (usp_jit_announce(&function) != 0)
        abort();
    memset(table, 0, sizeof *table);
}

__attribute__((noinline)) static void leaf(void)
{
    for (volatile int turn = 0; turn < 100000;)
        turn++;
}

/* What a program that is run by another JIT calls. */
void run_announced(const char *how, double seconds, void (*innermost)(void));

__attribute__((noinline)) void run_announced(const char *how, double seconds,
                                             void (*innermost)(void))
{
    uint8_t *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    generate(how, "replaced", code, NULL);
    generate(how, "inner", code, innermost);
    generate(how, "outer", code + PAGE / 2, code);
    volatile char needs_frame_pointer[strlen(how)];
    for (clock_t start = clock(); (double)(clock() - start) < seconds * CLOCKS_PER_SEC;) {
        ((void (*)(void))(code + PAGE / 2))();
        needs_frame_pointer[0] = needs_frame_pointer[1] = 0;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    run_announced(argv[1], strtod(argv[2], NULL), leaf);
    return EXIT_SUCCESS;
}
