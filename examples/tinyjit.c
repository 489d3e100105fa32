/*
 * A JIT with the two traits that defeat most profilers. Its code keeps no frame pointer, and it
 * stops for its "collector" as Julia and HotSpot do: by reading a page that has been made to fault,
 * and doing the work in the signal handler, on another stack.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "../tests/programs/jit_kit.h"

enum {
    PAGE = 4096,
    HANDLER_STACK_SIZE = 1 << 16,
    SECONDS = 2
};

/* The source program: each word repeats the one before it. The first does arithmetic. */
static const struct word {
    const char *name;
    uint32_t repeats;
} program[] = {{"mix_bits", 200}, {"hash_row", 50}, {"hash_table", 40}};

enum {
    WORD_COUNT = sizeof program / sizeof *program
};

static void *safepoint;

static void compile(struct jit_function *function, const struct word *word, void *place,
                    const void *callee)
{
    jit_begin(function, word->name, place, 24);
    jit_emit(function, "\xc7\x04\x24", 3); /* movl $repeats, (%rsp) */
    jit_emit(function, &word->repeats, 4);
    size_t loop = function->size;
    if (callee)
        jit_emit_call(function, callee);
    else
        jit_emit(function, "\x48\x6b\xd2\x1f\x48\xc1\xc2\x05",
                 8); /* imul $31, %rdx; rol $5, %rdx */
    jit_emit_load(function, safepoint);
    jit_emit(function, "\xff\x0c\x24\x75", 4); /* decl (%rsp); jnz loop */
    int8_t distance = (int8_t)(loop - function->size - 1);
    jit_emit(function, &distance, 1);
    jit_end(function);
    jit_tell_debugger(function, false);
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
    signal(SIGALRM, request_collection);
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
}

int main(void)
{
    safepoint = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (safepoint == MAP_FAILED || code == MAP_FAILED) {
        perror("tinyjit");
        return EXIT_FAILURE;
    }
    static struct jit_function functions[WORD_COUNT];
    for (int i = 0; i < WORD_COUNT; i++)
        compile(&functions[i], &program[i], code + i * PAGE / WORD_COUNT,
                i ? functions[i - 1].code : NULL);
    mprotect(code, PAGE, PROT_READ | PROT_EXEC);

    handle_safepoints();
    void (*run)(void) = (void (*)(void))functions[WORD_COUNT - 1].code;
    while (clock() < SECONDS * CLOCKS_PER_SEC)
        run();
    return EXIT_SUCCESS;
}
