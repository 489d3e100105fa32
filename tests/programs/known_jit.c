/*
 * known_jit HOW SECONDS TURNS [handler]
 *
 * Two generated functions take TURNS each at one address, with the same list entry and object.
 * jit_a leads to leaf_a and jit_b to leaf_b: by a call, or by a fault into a handler on another
 * stack. With "unmapped", each has a page of its own instead, which goes after its turns.
 */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "jit_kit.h"
#include "spinning.h"

enum {
    PAGE = 4096,
    PAGES = 4096,
    LOAD_SIZE = 9
};

void __register_frame(void *table);
void __deregister_frame(void *table);

static struct jit_function function;
static const char *how;
static void (*leaf)(void);

FRAME static void leaf_a(void)
{
    SPIN();
}

FRAME static void leaf_b(void)
{
    SPIN();
}

FRAME static void handler(int number, siginfo_t *fault, void *context)
{
    (void)number, (void)fault;
    leaf();
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += LOAD_SIZE;
}

static bool is(const char *name)
{
    return strcmp(how, name) == 0;
}

static void tell_libunwind(bool exists)
{
    static unw_dyn_info_t info;
    static int32_t row[2] = {0, JIT_FDE_OFFSET};
    if (!exists) {
        _U_dyn_cancel(&info);
        return;
    }
    info = (unw_dyn_info_t){.start_ip = (uintptr_t)function.code,
                            .end_ip = (uintptr_t)function.code + function.size,
                            .format = UNW_INFO_FORMAT_IP_OFFSET,
                            .u.rti = {0, (uintptr_t)function.eh_frame, 1, (uintptr_t)row}};
    _U_dyn_register(&info);
}

/* With "withdrawn", jit_b is never announced, and has the very bytes that jit_a had. */
static void announce(bool exists)
{
    if (is("libgcc"))
        (exists ? __register_frame : __deregister_frame)(function.eh_frame);
    else if (is("libunwind"))
        tell_libunwind(exists);
    else if (is("silent") || is("unmapped") || (is("withdrawn") && leaf == leaf_b))
        return;
    else if (exists)
        jit_tell_debugger(&function, is("relocatable"));
    else
        jit_untell_debugger(&function);
}

/* Entries that lie in every way, behind the real one, and a list that goes round. */
static void add_hostile_entries(void)
{
    static uint8_t damaged[64][sizeof function.object];
    static struct jit_code_entry entries[68] = {{.object = (void *)8, .size = 4096},
                                                {.object = damaged, .size = UINT64_MAX},
                                                {.object = damaged, .size = 1 << 29},
                                                {.object = damaged, .size = 5}};
    static uint8_t elsewhere[PAGE];
    jit_begin(&function, "decoy", elsewhere, 8);
    jit_end(&function);
    jit_tell_debugger(&function, true);
    jit_untell_debugger(&function);
    for (size_t i = 0; i < 64; i++) {
        memcpy(damaged[i], function.object, sizeof function.object);
        memset(damaged[i] + 16 + i * 8, 0xff, 3 + i % 6);
        entries[4 + i] = (struct jit_code_entry){.object = damaged[i], .size = function.entry.size};
    }
    for (size_t i = 0; i < 68; i++)
        entries[i].next = &entries[(i + 1) % 68];
    __jit_debug_descriptor.first = entries;
}

FRAME static void take_turns(uint8_t *code, bool is_b, long turns, bool faults)
{
    bool looks_like_b = is_b && !is("withdrawn");
    leaf = is_b ? leaf_b : leaf_a;
    jit_begin(&function, is_b ? "jit_b" : "jit_a", code, looks_like_b ? 216 : 24);
    if (faults)
        jit_emit_load(&function, NULL);
    else
        jit_emit_call(&function, leaf);
    jit_end(&function);
    announce(true);
    for (long turn = 0; turn < turns; turn++)
        ((void (*)(void))code)();
    announce(false);
}

int main(int argc, char **argv)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    uint8_t *code = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    how = argv[1];
    if (is("hostile"))
        add_hostile_entries();
    for (bool is_b = false; has_time_left(strtod(argv[2], NULL)); is_b = !is_b) {
        take_turns(code, is_b, strtol(argv[3], NULL, 10), argc > 4);
        if (is("unmapped") && munmap(code, PAGE) == 0)
            code += PAGE;
    }
    return 0;
}
