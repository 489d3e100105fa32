/*
 * A JavaThread leads to its java.lang.Thread, and that to a String. The program runs on meanwhile,
 * so a name counts only if the object points back to the JavaThread, it is the same twice
 * within one phase of the collector, and the kernel has it in short.
 */
#include "runtimes/hotspot/thread_names.h"

#include "base/ranges.h"

enum {
    KERNEL_NAME_LENGTH = 15,
    MAX_THREADS = 1 << 16,
};

struct owned_stack {
    struct range range;
    uint64_t thread;
};

void thread_names_init(struct thread_names *names, const struct hotspot_vm *vm)
{
    *names = (struct thread_names){vm, g_array_new(FALSE, FALSE, sizeof(struct owned_stack))};
}

void thread_names_clear(struct thread_names *names)
{
    g_array_unref(names->stacks);
}

static struct range stack_of(const struct hotspot_vm *vm, uint64_t thread)
{
    uint64_t base = hotspot_read(vm, thread, THREAD_STACK_BASE);
    uint64_t size = hotspot_read(vm, thread, THREAD_STACK_SIZE);
    return (struct range){base - MIN(base, size), base};
}

static void add_stack(struct thread_names *names, uint64_t thread)
{
    g_array_append_val(names->stacks, ((struct owned_stack){stack_of(names->vm, thread), thread}));
}

static void add_from_array(struct thread_names *names)
{
    const struct hotspot_vm *vm = names->vm;
    uint64_t list = hotspot_read(vm, 0, VM_THREADS), count = hotspot_read(vm, list, LIST_LENGTH);
    count = MIN(count, MAX_THREADS);
    g_autofree uint64_t *threads =
        process_copy(hotspot_process(vm), hotspot_read(vm, list, LIST_THREADS), count * WORD_SIZE);
    for (uint64_t i = 0; threads && i < count; i++)
        add_stack(names, threads[i]);
}

static void add_from_chain(struct thread_names *names)
{
    for (uint64_t thread = hotspot_read(names->vm, 0, VM_FIRST_THREAD);
         thread && names->stacks->len < MAX_THREADS;
         thread = hotspot_read(names->vm, thread, THREAD_NEXT))
        add_stack(names, thread);
}

static void list_stacks(struct thread_names *names)
{
    g_array_set_size(names->stacks, 0);
    if (names->vm->fields[VM_THREADS].exists)
        add_from_array(names);
    else
        add_from_chain(names);
    ranges_sort(names->stacks);
}

static uint64_t listed_owner(const struct thread_names *names, uint64_t sp)
{
    const struct owned_stack *stack = ranges_find(names->stacks, sp);
    return stack && range_holds(stack_of(names->vm, stack->thread), sp) ? stack->thread : 0;
}

static bool prepare(struct thread_names *names)
{
    const struct hotspot_vm *vm = names->vm;
    if (names->name)
        return names->is_readable;
    names->name = java_heap_offset(vm, "_ZN16java_lang_Thread12_name_offsetE");
    names->java_thread = java_heap_offset(vm, "_ZN16java_lang_Thread13_eetop_offsetE");
    names->is_readable = java_heap_open(&names->heap, vm) && vm->fields[THREAD_OBJECT].exists &&
                         names->name && names->java_thread && names->heap.string_value;
    return names->is_readable;
}

static char *read_name(const struct thread_names *names, uint64_t thread)
{
    uint64_t object = java_heap_thread(&names->heap, thread);
    if (hotspot_word(names->vm, object + names->java_thread) != thread)
        return NULL;
    return java_heap_string(&names->heap, java_heap_reference(&names->heap, object + names->name));
}

static char *name_of(const struct thread_names *names, uint64_t thread)
{
    uint64_t age = thread ? java_heap_age(&names->heap) : 0;
    if (!age)
        return NULL;
    g_autofree char *name = read_name(names, thread), *again = read_name(names, thread);
    return g_strcmp0(name, again) == 0 && java_heap_age(&names->heap) == age
               ? g_steal_pointer(&name)
               : NULL;
}

/* From 26, the JVM leaves out a long name's middle instead of its end. */
static bool is_short_for(const char *kernel_name, const char *name)
{
    enum {
        HEAD = 7,
        TAIL = 6
    };
    size_t length = strlen(name);
    char ends[KERNEL_NAME_LENGTH + 1] = "";
    if (length > KERNEL_NAME_LENGTH)
        g_snprintf(ends, sizeof ends, "%.*s..%s", HEAD, name, name + length - TAIL);
    return g_str_has_prefix(name, kernel_name) || g_str_equal(ends, kernel_name);
}

char *thread_names_find(struct thread_names *names, uint64_t sp, const char *kernel_name)
{
    if (strlen(kernel_name) != KERNEL_NAME_LENGTH || !prepare(names))
        return NULL;
    g_autofree char *name = name_of(names, listed_owner(names, sp));
    uint64_t now = clock_now();
    if (!name && rate_limit_allows(&names->listings, now)) {
        list_stacks(names);
        rate_limit_spend(&names->listings, now);
        name = name_of(names, listed_owner(names, sp));
    }
    return name && is_short_for(kernel_name, name) ? g_steal_pointer(&name) : NULL;
}
