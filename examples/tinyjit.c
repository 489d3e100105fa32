/*
 * A JIT with the two traits that defeat most profilers. Its code keeps no frame pointer, and it
 * stops for its "collector" as Julia and HotSpot do: by reading a page that has been made to fault,
 * and doing the work in the signal handler, on another stack.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include <unspool/jit.h>

enum {
    PAGE = 4096,
    HANDLER_STACK_SIZE = 1 << 16,
    DEFAULT_SECONDS = 2,
    MAX_STEPS = 4,
};

/* The source program: each word repeats the one before it. The first does arithmetic. */
static const struct word {
    const char *name;
    uint32_t repeats;
    uint32_t line;
} program[] = {
    {"mix_bits", 200, __LINE__},
    {"hash_row", 50, __LINE__},
    {"hash_table", 40, __LINE__},
};

static void *safepoint;

struct assembler {
    uint8_t *code;
    uint32_t size;
    usp_jit_step steps[MAX_STEPS];
    size_t step_count;
};

/* Returns the offset of the end. */
static uint32_t emit(struct assembler *out, const void *bytes, uint32_t size)
{
    memcpy(out->code + out->size, bytes, size);
    return out->size += size;
}

/* Says what the last instruction did to the frame. */
static void describe(struct assembler *out, uint16_t what, uint16_t reg, uint32_t bytes)
{
    out->steps[out->step_count++] = (usp_jit_step){out->size, what, reg, bytes};
}

#if defined(__x86_64__)
static void assemble(struct assembler *out, const struct word *word, const void *callee)
{
    /* The caller's stack pointer is past the frame, and the 8 bytes of the return address. */
    emit(out, "\x48\x83\xec\x18", 4); /* sub $24, %rsp */
    describe(out, USP_JIT_BASE, USP_JIT_SP, 24 + 8);
    emit(out, "\xc7\x04\x24", 3); /* movl $repeats, (%rsp) */
    uint32_t loop = emit(out, &word->repeats, 4);
    if (callee) {
        emit(out, "\x48\xb8", 2); /* movabs $callee, %rax */
        emit(out, &callee, 8);
        emit(out, "\xff\xd0", 2); /* call *%rax */
    } else {
        emit(out, "\x48\x6b\xd2\x1f", 4); /* imul $31, %rdx */
        emit(out, "\x48\xc1\xc2\x05", 4); /* rol $5, %rdx */
    }
    emit(out, "\xa1", 1); /* movabs safepoint, %eax */
    emit(out, &safepoint, 8);
    emit(out, "\xff\x0c\x24\x75", 4); /* decl (%rsp); jnz loop */
    emit(out, &(int8_t){(int8_t)(loop - out->size - 1)}, 1);
    emit(out, "\x48\x83\xc4\x18", 4); /* add $24, %rsp */
    describe(out, USP_JIT_BASE, USP_JIT_SP, 8);
    emit(out, "\xc3", 1); /* ret */
}
#elif defined(__aarch64__)
static uint32_t put(struct assembler *out, uint32_t instruction)
{
    return emit(out, &instruction, 4);
}

static void put_address(struct assembler *out, const void *address)
{
    for (uint32_t part = 0; part < 4; part++) /* movk x9, #bits, lsl #16 * part */
        put(out, 0xf2800009 | part << 21 | (uint16_t)((uintptr_t)address >> 16 * part) << 5);
}

static void assemble(struct assembler *out, const struct word *word, const void *callee)
{
    put(out, 0xf81f0ffe); /* str x30, [sp, #-16]! */
    describe(out, USP_JIT_BASE, USP_JIT_SP, 16);
    describe(out, USP_JIT_SAVED, USP_JIT_LR, 16);
    uint32_t loop = put(out, 0x52800009 | word->repeats << 5); /* mov w9, #repeats */
    put(out, 0xb9000be9);                                      /* str w9, [sp, #8] */
    if (callee) {
        put_address(out, callee);
        put(out, 0xd63f0120); /* blr x9 */
    } else {
        put(out, 0x8b021442); /* add x2, x2, x2, lsl #5 */
    }
    put_address(out, safepoint);
    put(out, 0xb9400129);                                        /* ldr w9, [x9] */
    put(out, 0xb9400be9);                                        /* ldr w9, [sp, #8] */
    put(out, 0x71000529);                                        /* subs w9, w9, #1 */
    put(out, 0x54000001 | ((loop - out->size) << 3 & 0xffffe0)); /* b.ne loop */
    put(out, 0xf84107fe);                                        /* ldr x30, [sp], #16 */
    describe(out, USP_JIT_BASE, USP_JIT_SP, 0);
    describe(out, USP_JIT_RESTORED, USP_JIT_LR, 0);
    put(out, 0xd65f03c0); /* ret */
}
#endif

/* Returns the size of the code. */
static size_t compile(const struct word *word, uint8_t *code, const void *callee)
{
    struct assembler out = {code};
    assemble(&out, word, callee);
    __builtin___clear_cache((char *)code, (char *)code + out.size);
    int error = usp_jit_announce(&(usp_jit_function){
        .struct_size = sizeof(usp_jit_function),
        .name = word->name,
        .code = code,
        .code_size = out.size,
        .lines = &(usp_jit_line){0, word->line, __FILE__},
        .line_count = 1,
        .steps = out.steps,
        .step_count = out.step_count,
    });
    if (error)
        fprintf(stderr, "tinyjit: %s will have no name: %s\n", word->name, strerror(-error));
    return out.size;
}

__attribute__((noinline)) static void collect_garbage(void)
{
    for (volatile int object = 0; object < 1000000; object++)
        continue;
}

static void at_safepoint(int number)
{
    (void)number;
    collect_garbage();
    mprotect(safepoint, PAGE, PROT_READ);
}

static void request_collection(int number)
{
    (void)number;
    mprotect(safepoint, PAGE, PROT_NONE);
}

static void handle_safepoints(void)
{
    static char stack[HANDLER_STACK_SIZE];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = at_safepoint, .sa_flags = SA_ONSTACK},
              NULL);

    timer_t timer;
    const struct timespec interval = {.tv_nsec = 5000000};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = request_collection}, NULL);
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : DEFAULT_SECONDS;
    safepoint = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (safepoint == MAP_FAILED || code == MAP_FAILED) {
        perror("tinyjit");
        return EXIT_FAILURE;
    }
    uint8_t *last = NULL, *next = code;
    for (size_t i = 0; i < sizeof program / sizeof *program; i++) {
        size_t size = compile(&program[i], next, last);
        last = next;
        next += size;
    }
    mprotect(code, PAGE, PROT_READ | PROT_EXEC);

    handle_safepoints();
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        ((void (*)(void))last)();
    return EXIT_SUCCESS;
}
