/* Generates a function that calls back, and announces it through the GDB JIT interface. */
#include <string.h>
#include <sys/mman.h>
#include <unspool/jit.h>

static volatile long sink;

static void called_back(void)
{
    for (int i = 0; i < 100000; i++)
        sink++;
}

/* With this in a file called luajit, the program passes for a runtime that is not read. */
void luaJIT_setmode(void);
void luaJIT_setmode(void)
{
}

/* And with these in one called ruby, for a version that was never run on arm64. */
const char ruby_version[16] = "3.4.0";
void rb_errinfo(void);
void rb_errinfo(void)
{
}

int main(int count, char **arguments)
{
    const uint32_t words[] = {
        0xd503233f, /* paciasp */
        0xf81e0ffe, /* str x30, [sp, #-32]! */
        0xd63f0000, /* blr x0 */
        0xf84207fe, /* ldr x30, [sp], #32 */
        0xd50323bf, /* autiasp */
        0xd65f03c0, /* ret */
    };
    const usp_jit_step steps[] = {{8, USP_JIT_BASE, USP_JIT_SP, 32},
                                  {8, USP_JIT_SAVED, USP_JIT_LR, 32},
                                  {16, USP_JIT_BASE, USP_JIT_SP, 0},
                                  {16, USP_JIT_RESTORED, USP_JIT_LR}};
    char *code = mmap(NULL, sizeof words, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, words, sizeof words);
    __builtin___clear_cache(code, code + sizeof words);
    if (strcmp(arguments[count - 1], "silently") != 0)
        usp_jit_announce(&(usp_jit_function){sizeof(usp_jit_function), "generated", code,
                                             sizeof words, .steps = steps, .step_count = 4});
    for (int i = 0; i < 3000; i++)
        ((void (*)(void (*)(void)))code)(called_back);
    return 0;
}
