#include "capture.h"

#include "base/clock.h"
#include "jit/sources.h"
#include "process/live_stack.h"
#include "profile/task_group.h"

#define FILE_FORMAT "(ayba{tay}a{say}ay)"

enum {
    NO_SUCH_PROCESS = 1 << 30
};

static struct capture *current;
static bool is_replaying;

ssize_t __real_process_vm_readv(pid_t pid, const struct iovec *here, size_t here_count,
                                const struct iovec *there, size_t count, unsigned long flags);
__typeof__(__real_process_vm_readv) __wrap_process_vm_readv;
__typeof__(g_file_get_contents) __real_g_file_get_contents, __wrap_g_file_get_contents;

uint8_t *capture_byte(const struct capture *capture, uint64_t address)
{
    uint8_t *page = g_hash_table_lookup(capture->pages, GSIZE_TO_POINTER(address / PAGE_BYTES));
    return page ? page + address % PAGE_BYTES : NULL;
}

static const uint8_t *fetch(pid_t pid, uint64_t address)
{
    uint8_t page[PAGE_BYTES];
    struct iovec here = {page, sizeof page},
                 there = {(void *)(address - address % PAGE_BYTES), sizeof page};
    if (!is_replaying && !capture_byte(current, address) &&
        __real_process_vm_readv(pid, &here, 1, &there, 1, 0) == sizeof page)
        g_hash_table_insert(current->pages, GSIZE_TO_POINTER(address / PAGE_BYTES),
                            g_memdup2(page, sizeof page));
    return capture_byte(current, address);
}

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *here,
                                size_t here_count G_GNUC_UNUSED, const struct iovec *there,
                                size_t count, unsigned long flags G_GNUC_UNUSED)
{
    ssize_t done = 0;
    for (size_t i = 0; i < count; i++) {
        struct range read = {(uint64_t)there[i].iov_base,
                             (uint64_t)there[i].iov_base + there[i].iov_len};
        if (!is_replaying && read.end > read.start)
            g_array_append_val(current->reads, read);
        for (size_t size; read.start != read.end; read.start += size, done += (ssize_t)size) {
            const uint8_t *bytes = fetch(pid, read.start);
            if (!bytes)
                return done ?: -1;
            size = MIN(read.end - read.start, PAGE_BYTES - read.start % PAGE_BYTES);
            memcpy((uint8_t *)here->iov_base + done, bytes, size);
        }
    }
    return done;
}

gboolean __wrap_g_file_get_contents(const char *path, char **contents, gsize *length,
                                    GError **error)
{
    if (!current || !g_str_has_prefix(path, "/proc/") || !strstr(path, "/task/"))
        return __real_g_file_get_contents(path, contents, length, error);
    const char *name = strrchr(path, '/') + 1;
    char *text;
    gsize size;
    if (!is_replaying && __real_g_file_get_contents(path, &text, &size, NULL))
        g_hash_table_insert(current->files, g_strdup(name), g_bytes_new_take(text, size + 1));
    GBytes *file = g_hash_table_lookup(current->files, name);
    *contents = file ? g_memdup2(g_bytes_get_data(file, NULL), g_bytes_get_size(file)) : NULL;
    if (file && length)
        *length = g_bytes_get_size(file) - 1;
    return file != NULL;
}

static struct capture *capture_new(void)
{
    struct capture *capture = g_new0(struct capture, 1);
    capture->pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    capture->files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    capture->reads = g_array_new(FALSE, FALSE, sizeof(struct range));
    return capture;
}

static struct stack *list_tasks(struct unwinder *unwinder, struct process process)
{
    g_autoptr(GArray) groups = unwinder_list_tasks(unwinder, process);
    struct task_group largest = {0};
    for (guint i = 0; i < groups->len; i++) {
        const struct task_group *group = &g_array_index(groups, struct task_group, i);
        if (group->stack && group->count > largest.count)
            largest = *group;
    }
    return largest.stack ? stack_ref(largest.stack) : stack_new_unknown(OUTCOME_NOT_CAUGHT);
}

static struct stack *walk(struct capture *capture, struct unwinder *unwinder, struct process thread)
{
    static struct live_stack live;
    current = capture;
    unwinder_prepare(unwinder, thread);
    struct snapshot snapshot = {clock_now(), thread.pid, thread.tid, capture->registers,
                                live_stack_open(&live, thread)};
    struct stack *stack = capture->registers.known
                              ? unwinder_unwind(unwinder, &snapshot, NULL).stack
                              : list_tasks(unwinder, thread);
    for (char *notice; (notice = unwinder_take_notice(unwinder));)
        g_free(notice);
    unwinder_forget(unwinder, thread.pid);
    current = NULL;
    return stack;
}

struct capture *capture_take(struct process thread, struct registers registers,
                             struct stack **stack)
{
    static struct unwinder *unwinder;
    unwinder = unwinder ?: unwinder_new(all_source_types());
    struct capture *capture = capture_new();
    capture->registers = registers;
    capture->is_main_thread = thread.tid == thread.pid;
    is_replaying = false;
    *stack = walk(capture, unwinder, thread);
    return capture;
}

struct stack *capture_replay(struct capture *capture, struct unwinder *unwinder)
{
    is_replaying = true;
    return walk(capture, unwinder,
                (struct process){NO_SUCH_PROCESS, NO_SUCH_PROCESS + !capture->is_main_thread});
}

static GVariant *bytes_variant(const void *bytes, size_t size)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
}

void capture_save(const struct capture *capture, const char *path)
{
    GVariantBuilder pages, files;
    g_variant_builder_init(&pages, G_VARIANT_TYPE("a{tay}"));
    g_variant_builder_init(&files, G_VARIANT_TYPE("a{say}"));
    GHashTableIter each;
    void *key, *value;
    for (g_hash_table_iter_init(&each, capture->pages);
         g_hash_table_iter_next(&each, &key, &value);)
        g_variant_builder_add(&pages, "{t@ay}", (guint64)GPOINTER_TO_SIZE(key),
                              bytes_variant(value, PAGE_BYTES));
    for (g_hash_table_iter_init(&each, capture->files);
         g_hash_table_iter_next(&each, &key, &value);)
        g_variant_builder_add(
            &files, "{s@ay}", key,
            bytes_variant(g_bytes_get_data(value, NULL), g_bytes_get_size(value)));
    g_autoptr(GVariant) whole = g_variant_new(
        "(@ayba{tay}a{say}@ay)", bytes_variant(&capture->registers, sizeof capture->registers),
        capture->is_main_thread, &pages, &files,
        bytes_variant(capture->reads->data, capture->reads->len * sizeof(struct range)));
    g_assert_true(g_file_set_contents_full(path, g_variant_get_data(whole),
                                           (gssize)g_variant_get_size(whole), 0, 0644, NULL));
}

struct capture *capture_load(const char *path)
{
    char *contents;
    gsize size;
    g_assert_true(g_file_get_contents(path, &contents, &size, NULL));
    g_autoptr(GVariant) whole = g_variant_new_from_data(G_VARIANT_TYPE(FILE_FORMAT), contents, size,
                                                        FALSE, g_free, contents);
    g_autoptr(GVariant) registers = NULL, reads = NULL;
    g_autoptr(GVariantIter) pages = NULL, files = NULL;
    gboolean is_main_thread;
    g_variant_get(whole, "(@ayba{tay}a{say}@ay)", &registers, &is_main_thread, &pages, &files,
                  &reads);

    struct capture *capture = capture_new();
    memcpy(&capture->registers, g_variant_get_data(registers), sizeof capture->registers);
    capture->is_main_thread = is_main_thread;
    g_array_append_vals(capture->reads, g_variant_get_data(reads),
                        g_variant_get_size(reads) / sizeof(struct range));
    GVariant *bytes;
    for (guint64 page; g_variant_iter_loop(pages, "{t@ay}", &page, &bytes);)
        g_hash_table_insert(capture->pages, GSIZE_TO_POINTER(page),
                            g_memdup2(g_variant_get_data(bytes), PAGE_BYTES));
    for (char *name; g_variant_iter_loop(files, "{s@ay}", &name, &bytes);)
        g_hash_table_insert(capture->files, g_strdup(name), g_variant_get_data_as_bytes(bytes));
    return capture;
}

void print_stack(const struct stack *stack, FILE *out)
{
    if (stack->outcome != OUTCOME_OK)
        fprintf(out, "[incomplete: %s] 0\n", outcome_reason(stack->outcome));
    for (size_t i = stack->depth; i-- > 0;) {
        struct module *module = stack->frames[i].module;
        uint64_t address = stack->frames[i].address;
        g_autofree char *name = module->ops->name ? module->ops->name(module, address) : NULL;
        name = name ?: module_label(module, address);
        g_autoptr(GArray) lines = source_lines_new();
        /* The C library's debug information is slow to read, and is not what is tested. */
        if (module->ops->lines && !strstr(module->path, ".so"))
            module->ops->lines(module, address, lines);
        const struct source_line *line = (const struct source_line *)lines->data;
        for (guint j = 0; j < MAX(lines->len, 1); j++)
            fprintf(out, "%s %u\n", j ? line[j].function ?: "?" : name,
                    lines->len ? line[j].line : 0);
    }
}
