/*
 * The registries of generated code, and the objects and tables that they lead to. An input is the
 * whole memory of a made-up process, which starts with a struct variables; or else one ELF object.
 */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "../programs/jit_kit.h"
#include "code/code_map.h"
#include "elf/elf_module.h"
#include "fuzz.h"
#include "jit/jit_object.h"
#include "jit/sources.h"
#include "modules.h"
#include "runtimes/runtime.h"

#define BASE UINT64_C(0x10000000)

struct variables {
    struct jit_descriptor gdb;
    uint64_t libunwind[2], libgcc, julia;
    uint64_t pc, sp;
};

static const uint8_t *memory;
static size_t memory_size;

/* The linker puts these in place of the real ones. NOLINTBEGIN(misc-unused-parameters) */
ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *here, size_t here_count,
                                const struct iovec *there, size_t count, unsigned long flags);
uint64_t __wrap_source_symbol(const struct source *source, const char *name);
struct range __wrap_source_section(const struct source *source, const char *name);

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *here, size_t here_count,
                                const struct iovec *there, size_t count, unsigned long flags)
{
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = (uintptr_t)there[i].iov_base - BASE;
        size_t size = offset < memory_size ? MIN(there[i].iov_len, memory_size - offset) : 0;
        if (size > 0)
            memcpy((uint8_t *)here->iov_base + done, memory + offset, size);
        done += size;
        if (size < there[i].iov_len)
            break;
    }
    return done ? (ssize_t)done : -1;
}

/* libgcc and Julia look stripped, so their variables have to be searched. */
uint64_t __wrap_source_symbol(const struct source *source, const char *name)
{
    if (g_str_has_prefix(name, "_U_dyn_info_list"))
        return BASE + offsetof(struct variables, libunwind);
    return g_str_has_prefix(name, "__") ? BASE : 0;
}

struct range __wrap_source_section(const struct source *source, const char *name)
{
    return (struct range){BASE + offsetof(struct variables, libgcc),
                          BASE + offsetof(struct variables, pc)};
}

static void stay(struct stack_window *window, uint64_t address)
{
}
/* NOLINTEND(misc-unused-parameters) */

static void walk_process(const struct variables *variables)
{
    extern const struct runtime julia_runtime;
    const struct source_type *const sources[] = {&gdb_jit_source, julia_runtime.source,
                                                 &libunwind_source, &libgcc_source, NULL};
    static struct walk walk;
    struct mapped_files *files = mapped_files_new();
    struct code_map *map = code_map_new((struct process){0}, files, sources);
    address_space_map(&map->space, &(struct mapping){.start = BASE, .end = 2 * BASE, .path = ""},
                      0);
    g_autoptr(Code) library =
        code_new(elf_module_new((struct elf_image){open("/bin/true", O_RDONLY | O_CLOEXEC)},
                                FRAME_NATIVE, "/libjulia-codegen.so"),
                 LIFETIME_PERMANENT);
    code_add_range(library, 1, 2);
    range_map_add(&map->space.mappings, library);
    source_set_consider(&map->space.sources, library);

    struct stack_window stack = {BASE, memory_size, memory, stay};
    struct snapshot snapshot = {.registers.known = ALL_REGISTERS, .stack = &stack};
    snapshot.registers.value[REGISTER_PC] = variables->pc;
    snapshot.registers.value[REGISTER_SP] = variables->sp;
    /* The second time, entries are known and fingerprints are asked. */
    for (int round = 0; round < 2; round++) {
        snapshot.time = clock_now();
        code_map_walk(map, &snapshot, &walk);
    }
    for (size_t i = 0; i < MIN(walk.depth, 4); i++) {
        const struct code_site *site = (const struct code_site *)walk.frames[i].site;
        question_module(site->module, site->address);
    }
    code_map_free(map);
    mapped_files_free(files);
}

static void load_object(const uint8_t *bytes, size_t size)
{
    void *copy = g_memdup2(bytes, size);
    jit_object_place_section(copy, size, 1, (struct range){BASE, BASE});
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    g_autoptr(Module) module = jit_object_load(copy, size, ranges);
    for (guint i = 0; module && i < MIN(ranges->len, 4); i++) {
        struct range range = g_array_index(ranges, struct range, i);
        for (uint64_t part = 0; part < 4; part++)
            question_module(module, range.start + (range.end - range.start) / 4 * part);
    }
}

void fuzz(const uint8_t *bytes, size_t size)
{
    struct variables variables;
    if (size < sizeof variables)
        return;
    memcpy(&variables, bytes, sizeof variables);
    memory = bytes;
    memory_size = size;
    if (memcmp(bytes, ELFMAG, SELFMAG) == 0)
        load_object(bytes, size);
    else
        walk_process(&variables);
}

/* One function, described in every way. Each seed points one variable at its description. */
struct example {
    struct variables variables;
    uint8_t code[32];
    uint64_t stack[6];
    uint64_t libunwind_entry[11], row, libgcc_object[6], libgcc_leaf[32];
    uint64_t julia_map[6], julia_node[9], julia_object[4];
    uint8_t packed[512];
    struct jit_function function;
};

#define AT(member) (BASE + offsetof(struct example, member))
#define FILL(array, ...) memcpy(array, (uint64_t[G_N_ELEMENTS(array)]){__VA_ARGS__}, sizeof(array))

static void describe(struct example *self)
{
    struct jit_function *function = &self->function;
    jit_begin(function, "julia_push!_12", self->code, 8);
    jit_emit_call(function, self->code);
    uint64_t after_call = AT(code) + function->size;
    jit_end(function);
    jit_tell_debugger(function, true);
    FILL(self->stack, 0, after_call, 0, after_call);

    uint64_t table = AT(function.eh_frame);
    FILL(self->libunwind_entry, 0, 0, AT(code), AT(code) + function->size, 0, 4, 0, 0, table, 1,
         AT(row));
    self->row = (uint64_t)JIT_FDE_OFFSET << 32;
    FILL(self->libgcc_object, 0, 0, 0, table);
    FILL(self->libgcc_leaf, 0, UINT64_C(1) << 32 | 1, AT(code), function->size, AT(libgcc_object));

    uLongf packed_size = sizeof self->packed;
    g_assert_true(compress(self->packed, &packed_size, function->object, function->entry.size) ==
                  Z_OK);
    FILL(self->julia_object, AT(packed), packed_size, packed_size, function->entry.size);
    FILL(self->julia_node, 0, AT(julia_map[1]), 0, 0, AT(code), AT(julia_object), function->size, 0,
         1);
    FILL(self->julia_map, 0, 0, AT(julia_node), 0, 0, 1);
}

void fuzz_make_seeds(void)
{
    struct example *self = mmap((void *)BASE, sizeof *self, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    g_assert_true(self == (void *)BASE);
    describe(self);
    const struct variables choices[] = {
        {.gdb = __jit_debug_descriptor}, {.libunwind = {1, AT(libunwind_entry)}},
        {.libgcc = AT(libgcc_object)},   {.libgcc = AT(libgcc_leaf)},
        {.julia = AT(julia_map)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        self->variables = choices[i];
        self->variables.pc = self->stack[1];
        self->variables.sp = AT(stack);
        fuzz_add_seed(self, sizeof *self);
    }
    fuzz_add_seed(self->function.object, self->function.entry.size);
}
