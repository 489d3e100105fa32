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
    DEFAULT_SECONDS = 2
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
};

/* Returns the offset of the end. */
static uint32_t emit(struct assembler *out, const void *bytes, uint32_t size)
{
    memcpy(out->code + out->size, bytes, size);
    return out->size += size;
}

static void emit_body(struct assembler *out, const struct word *word, const void *callee)
{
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
}

/* Returns the size of the code. */
static size_t compile(const struct word *word, uint8_t *code, const void *callee)
{
    struct assembler out = {code};
    uint32_t opened = emit(&out, "\x48\x83\xec\x18", 4); /* sub $24, %rsp */
    emit_body(&out, word, callee);
    uint32_t closed = emit(&out, "\x48\x83\xc4\x18", 4); /* add $24, %rsp */
    emit(&out, "\xc3", 1);                               /* ret */

    /* The caller's stack pointer is past the frame, and the 8 bytes of the return address. */
    const usp_jit_step steps[] = {{opened, USP_JIT_BASE, USP_JIT_SP, 24 + 8},
                                  {closed, USP_JIT_BASE, USP_JIT_SP, 8}};
    int error = usp_jit_announce(&(usp_jit_function){
        .struct_size = sizeof(usp_jit_function),
        .name = word->name,
        .code = code,
        .code_size = out.size,
        .lines = &(usp_jit_line){0, word->line, __FILE__},
        .line_count = 1,
        .steps = steps,
        .step_count = 2,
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
