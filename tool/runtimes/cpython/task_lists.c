#include "runtimes/cpython/task_lists.h"

#include "elf/elf_module.h"

enum {
    MAX_THREADS = 1 << 16,
    ATTEMPTS = 8,
};

/* The section .AsyncioDebug, of the library that has _asyncio. */
struct asyncio_offsets {
    struct {
        uint64_t size, others[5], node;
    } task;
    struct {
        uint64_t size, tasks; /* those that their threads have left behind */
    } interpreter;
    struct {
        uint64_t size, others[2], tasks;
    } thread;
};

static bool read_offsets(const struct source *source, const struct code *library,
                         struct asyncio_offsets *offsets)
{
    const section_header *section =
        library ? elf_section_header(
                      elf_find_section(elf_module_handle(library->module), ".AsyncioDebug"))
                : NULL;
    return section && section->sh_size == sizeof *offsets &&
           PROCESS_READ(source_process(source), section->sh_addr + library->bias, offsets);
}

/* False if a node's neighbour does not point back at it, as when the list changes underfoot. */
static bool follow_list(struct steady_reader *reader, uint64_t head, uint64_t offset, GArray *tasks)
{
    for (uint64_t node = head; tasks->len < MAX_TASKS;) {
        uint64_t next = steady_peek_word(reader, node);
        if (steady_peek_word(reader, next + WORD_SIZE) != node)
            break;
        if (next == head)
            return true;
        node = next;
        g_array_append_val(tasks, (uint64_t){node - offset});
    }
    return false;
}

static bool copy_list(struct steady_reader *reader, uint64_t head, uint64_t offset, GArray *tasks)
{
    guint before = tasks->len;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (follow_list(reader, head, offset, tasks))
            return true;
        g_array_set_size(tasks, before);
        steady_empty_cache(reader);
    }
    return false;
}

bool cpython_find_linked_tasks(struct source *source, const struct cpython_layout *layout,
                               struct task_list *list, uint64_t interpreter, GArray *tasks)
{
    struct steady_reader *reader = task_list_reader(list);
    struct asyncio_offsets at;
    if (!read_offsets(source, source->library, &at) &&
        !read_offsets(source, task_list_library(list, "/_asyncio."), &at))
        return false;
    uint64_t link = interpreter + layout->interpreter_threads, state;
    for (int count = 0; count < MAX_THREADS && (state = steady_peek_word(reader, link)); count++) {
        if (!copy_list(reader, state + at.thread.tasks, at.task.node, tasks))
            return false;
        link = state + layout->thread_next;
    }
    return copy_list(reader, interpreter + at.interpreter.tasks, at.task.node, tasks);
}
