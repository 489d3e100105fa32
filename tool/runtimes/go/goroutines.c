/*
 * The runtime keeps every goroutine's record, a `g`, in the slice `allgs`. A program may have been
 * stripped, so that and the words for why one waits are found among its variables by what they
 * hold.
 *
 * The layouts are those of Go's src/runtime/runtime2.go.
 */
#include "runtimes/go/goroutines.h"

#include <inttypes.h>

#include "code/task_list.h"
#include "elf/elf_module.h"
#include "runtimes/runtime.h"

#define BUILD_SECTION ".go.buildinfo"

enum {
    BUILD_VERSION = 32, /* a length and a text, since 1.18 */
    MAX_VARIABLES_SIZE = 256 << 20,
    MAX_REASON = 64,

    G_THREAD = 48,
    G_SP = 56,
    G_PC = 64,
    G_SELF = 72,
    /* From its status on. */
    G_ID = 8,
    G_REASON = 32,
    /* Up to the end of trackingSeq, which counts the times that it has run. */
    G_TAIL = 48,

    STATUS_RUNNABLE = 1,
    STATUS_RUNNING = 2,
    STATUS_SYSTEM_CALL = 3,
    STATUS_WAITING = 4,
    STATUS_MOVING_STACK = 8,
    STATUS_PREEMPTED = 9,
    STATUS_LEAKED = 10,
    STATUS_BEING_SCANNED = 0x1000,
};

struct layout {
    int oldest, newest;
    uint16_t fp, call_sp, status; /* the pc of a system call follows its sp */
};

static const struct layout layouts[] = {
    {VERSION(1, 18), VERSION(1, 22), 104, 112, 144},
    {VERSION(1, 23), VERSION(1, 24), 104, 112, 152},
    {VERSION(1, 25), VERSION(1, 26), 96, 104, 144},
};

struct slice {
    uint64_t address, length, capacity;
};

struct string {
    uint64_t address, length;
};

struct goroutines {
    struct source *source;
    struct task_list *list;
    struct steady_reader *reader;
    const struct layout *at;
    uint64_t reasons; /* an array of struct string, or 0 */
};

static bool read_string(const struct goroutines *self, uint64_t address, char text[MAX_REASON])
{
    struct string string;
    if (!steady_peek(self->reader, address, &string, sizeof string) || string.length == 0 ||
        string.length >= MAX_REASON ||
        !steady_peek(self->reader, string.address, text, string.length))
        return false;
    text[string.length] = '\0';
    return true;
}

static bool is_first_instruction(const struct goroutines *self, uint64_t pc)
{
    const struct code *program = self->source->library;
    struct range function;
    return module_function(program->module, pc - program->bias, &function) &&
           function.start == pc - program->bias;
}

static bool read_goroutine(void *context, uint64_t g, struct task *task)
{
    const struct goroutines *self = context;
    struct steady_reader *reader = self->reader;
    uint8_t tail[G_TAIL];
    struct range stack;
    if (!steady_read(reader, g + self->at->status, tail, sizeof tail) ||
        !steady_read(reader, g, &stack, sizeof stack))
        return false;
    struct cursor fields = cursor_of(tail, sizeof tail), id = cursor_after(fields, G_ID);
    uint32_t status = cursor_u32(&fields) & ~STATUS_BEING_SCANNED;
    bool is_waiting = status == STATUS_WAITING || status == STATUS_LEAKED;
    bool is_ready = status == STATUS_RUNNABLE || status == STATUS_PREEMPTED;
    bool is_calling = status == STATUS_SYSTEM_CALL;
    bool is_busy = status == STATUS_RUNNING || status == STATUS_MOVING_STACK;
    if (!is_waiting && !is_ready && !is_calling && !is_busy)
        return false;
    TASK_SAY(task->name, "goroutine %" PRIu64, cursor_u64(&id));
    /* One that works for the collector is said to wait, but keeps its thread. */
    if (is_busy || (!is_calling && steady_word(reader, g + G_THREAD))) {
        TASK_SAY(task->state, TASK_RUNNING);
        return true;
    }

    struct registers registers = {.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC) |
                                           REGISTER_BIT(REGISTER_FP)};
    uint64_t saved = g + (is_calling ? self->at->call_sp : G_SP);
    registers.value[REGISTER_SP] = steady_word(reader, saved);
    registers.value[REGISTER_PC] = steady_word(reader, saved + G_PC - G_SP);
    registers.value[REGISTER_FP] = steady_word(reader, g + self->at->fp);
    bool is_new = is_ready && is_first_instruction(self, registers.value[REGISTER_PC]);
    task_list_unwind(self->list, &registers, !is_new, steady_stack(reader, stack, stack.start));

    char reason[MAX_REASON];
    if (!is_waiting)
        TASK_SAY(task->state, is_calling ? "in a system call or in C"
                              : is_new   ? TASK_UNSTARTED
                                         : TASK_RUNNABLE);
    else if (self->reasons &&
             read_string(self, self->reasons + tail[G_REASON] * sizeof(struct string), reason))
        TASK_SAY(task->state, "waiting: %s", reason);
    else
        TASK_SAY(task->state, "waiting");
    return true;
}

static bool is_reason_table(const struct goroutines *self, uint64_t address, const uint64_t *words)
{
    static const char first[] = "GC assist marking", second[] = "IO wait";
    char text[MAX_REASON];
    return words[1] == 0 && words[3] == strlen(first) && words[5] == strlen(second) &&
           read_string(self, address + sizeof(struct string), text) && g_str_equal(text, first);
}

/* The first is the main goroutine, and each points to itself. */
static bool is_goroutine_slice(const struct goroutines *self, uint64_t address G_GNUC_UNUSED,
                               const uint64_t *words)
{
    const struct slice *slice = (const struct slice *)words;
    if (slice->length == 0 || slice->length > slice->capacity || slice->capacity > MAX_TASKS)
        return false;
    uint64_t g = steady_peek_word(self->reader, slice->address);
    return g && steady_peek_word(self->reader, g + G_SELF) == g &&
           steady_peek_word(self->reader, g + self->at->status + G_ID) == 1;
}

/* The address of the first variable in a section that passes the test, or 0. */
static uint64_t find_variable(const struct goroutines *self, const char *section,
                              bool (*fits)(const struct goroutines *, uint64_t, const uint64_t *))
{
    enum {
        TESTED_WORDS = 6
    };
    struct range range = source_section(self->source, section);
    uint64_t size = MIN(range.end - range.start, MAX_VARIABLES_SIZE);
    g_autofree uint64_t *words = process_copy(source_process(self->source), range.start, size);
    for (size_t i = 0; words && i + TESTED_WORDS <= size / sizeof *words; i++)
        if (fits(self, range.start + i * sizeof *words, &words[i]))
            return range.start + i * sizeof *words;
    return 0;
}

static int read_version(const struct source *source)
{
    const Elf_Data *data =
        elf_contents(elf_find_section(elf_module_handle(source->library->module), BUILD_SECTION));
    struct cursor bytes =
        cursor_after(cursor_of(data ? data->d_buf : NULL, data ? data->d_size : 0), BUILD_VERSION);
    struct cursor version = cursor_split(&bytes, cursor_varint(&bytes));
    g_autofree char *text = g_strndup((const char *)version.at, version.left);
    return text ? version_after("^(devel )?go", text) : NO_VERSION;
}

/* The slice only grows, and moves when it does. */
static uint64_t *copy_slice(const struct goroutines *self, uint64_t address, uint64_t *count)
{
    enum {
        ATTEMPTS = 8
    };
    const struct process *process = source_process(self->source);
    for (int attempt = 0; address && attempt < ATTEMPTS; attempt++) {
        struct slice before, after;
        if (!PROCESS_READ(process, address, &before) || before.length > MAX_TASKS)
            break;
        g_autofree uint64_t *all =
            process_copy(process, before.address, before.length * sizeof *all);
        *count = before.length;
        if (all && PROCESS_READ(process, address, &after) && after.address == before.address)
            return g_steal_pointer(&all);
    }
    return NULL;
}

static void list_goroutines(struct source *source, struct task_list *list)
{
    static const struct task_kind kind = {"goroutine", read_goroutine};
    struct goroutines self = {source, list, task_list_reader(list)};
    int version = read_version(source);
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (version >= layouts[i].oldest && version <= layouts[i].newest)
            self.at = &layouts[i];
    if (!self.at) {
        g_autofree char *number =
            runtime_spell_version(&(struct runtime){.counts_minor = true}, version);
        source_notice(source,
                      "the goroutines of Go %s are not listed: unspool reads those of 1.18 to 1.26",
                      number);
        return;
    }
    self.reasons = find_variable(&self, ".data", is_reason_table);
    uint64_t count;
    g_autofree uint64_t *all =
        copy_slice(&self, find_variable(&self, ".bss", is_goroutine_slice), &count);
    if (!all)
        source_notice(source, "the goroutines of %s are not listed: their list was not found",
                      source->library->module->path);
    steady_empty_cache(self.reader);
    for (uint64_t i = 0; all && i < count; i++)
        task_list_add(list, &kind, &self, all[i]);
}

static bool open_program(struct source *source)
{
    return source_section(source, BUILD_SECTION).start;
}

const struct source_type goroutine_source = {
    .size = sizeof(struct source),
    .rank = RANK_OWN_FRAMES,
    .open = open_program,
    .list_tasks = list_goroutines,
    .is_interpreter = true,
};
