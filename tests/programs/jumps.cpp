// Leaves functions in every way but returning. usage: jumps WAY
// Nothing recurses, and each function has one caller, so a frame decides all those above it.
#include <ucontext.h>

#include <csetjmp>
#include <cstring>

#ifdef __clang__
#define FRAME extern "C" [[gnu::noinline]]
#else
#define FRAME extern "C" [[gnu::noipa]]
#endif

static volatile int count;

struct Guard {
    ~Guard()
    {
        count = count + 1;
    }
};

FRAME void thrower()
{
    throw 1;
}

FRAME void cleaner()
{
    Guard guard;
    thrower();
}

FRAME void rethrower()
{
    try {
        cleaner();
    } catch (...) {
        throw;
    }
}

FRAME void catcher()
{
    try {
        rethrower();
    } catch (int) {
        count = count + 1;
    }
}

static jmp_buf buffer;

FRAME void jumper()
{
    Guard *volatile room[8] = {};
    longjmp(buffer, room[0] ? 2 : 1);
}

FRAME void jumped_over()
{
    jumper();
    count = count + 1;
}

FRAME void jump_target()
{
    if (!setjmp(buffer))
        jumped_over();
}

static ucontext_t outside, inside;
alignas(16) static char stack[1 << 16];

FRAME void context_yield()
{
    swapcontext(&inside, &outside);
    count = count + 1;
}

FRAME void context_body()
{
    for (;;)
        context_yield();
}

FRAME void context_resume()
{
    if (!inside.uc_stack.ss_sp) {
        getcontext(&inside);
        inside.uc_stack = {stack, 0, sizeof stack};
        makecontext(&inside, context_body, 0);
    }
    swapcontext(&outside, &inside);
    count = count + 1;
}

FRAME void context_setter()
{
    setcontext(&outside);
    count = count + 1;
}

FRAME void context_getter()
{
    volatile bool is_back = false;
    getcontext(&outside);
    if (!is_back) {
        is_back = true;
        context_setter();
    }
    count = count + 1;
}

// A switch as coroutine libraries write it, with a table that knows nothing of it.
extern "C" void fiber_switch(void **from, void *to);
asm(R"(
    .text
    .type fiber_switch, @function
fiber_switch:
    .cfi_startproc
    .irp name, rbp, rbx, r12, r13, r14, r15
    push %\name
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp name, r15, r14, r13, r12, rbx, rbp
    pop %\name
    .endr
    ret
    .cfi_endproc
    .size fiber_switch, . - fiber_switch
)");

static void *thread_sp, *fiber_sp;

FRAME void fiber_yield()
{
    fiber_switch(&fiber_sp, thread_sp);
    count = count + 1;
}

FRAME void fiber_body()
{
    for (;;)
        fiber_yield();
}

FRAME void fiber_resume()
{
    if (!fiber_sp) {
        void **top = reinterpret_cast<void **>(stack + sizeof stack);
        top[-2] = reinterpret_cast<void *>(fiber_body);
        fiber_sp = top - 8;
    }
    fiber_switch(&thread_sp, fiber_sp);
    count = count + 1;
}

FRAME void pointee()
{
    count = count + 1;
}

// With -mindirect-branch=thunk, this call overwrites a return address and returns to it.
FRAME void pointer_caller()
{
    void (*volatile pointer)() = pointee;
    pointer();
    count = count + 1;
}

FRAME void repeat(void (*way)())
{
    for (int i = 0; i < 100000000; i++)
        way();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*function)();
    } ways[] = {{"throw", catcher},
                {"longjmp", jump_target},
                {"swapcontext", context_resume},
                {"setcontext", context_getter},
                {"fiber", fiber_resume},
                {"pointer", pointer_caller}};
    for (const auto &way : ways) {
        if (argc == 2 && strcmp(way.name, argv[1]) == 0) {
            repeat(way.function);
            return 0;
        }
    }
    return 2;
}
