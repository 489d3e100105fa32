/* The pacer's heapLive: what the last collection marked, and the spans handed out since. */
#include "code/allocator.h"
#include "elf/elf_module.h"
#include "runtimes/runtime.h"

/* The end of what we use of gcControllerState, in runtime/mgcpacer.go. */
struct pacer_fields {
    uint64_t triggered; /* all ones between collections */
    uint64_t last_goal, live;
};

struct go_heap {
    struct source source;
    uint64_t fields;
    bool is_confirmed;
};

static int version_of(const struct source *source)
{
    uint64_t string[2];
    char text[32] = "";
    const struct process *process = source_process(source);
    if (PROCESS_READ(process, source_symbol(source, "runtime.buildVersion"), &string))
        process_read(process, string[0], text, MIN(string[1], sizeof text - 1));
    return version_after("\\Ago", text);
}

/* 0 for a release that has not been read. */
static uint64_t offset_in(int version)
{
    if (version == VERSION(1, 19))
        return 120;
    return version >= VERSION(1, 22) && version <= VERSION(1, 26) ? 88 : 0;
}

static bool open_heap(struct source *source)
{
    return elf_find_section(elf_module_handle(source->library->module), ".go.buildinfo") &&
           source_symbol(source, "runtime.gcController");
}

/* The version is read late, since the program may not have been relocated when it is found. */
static uint64_t heap_size(struct source *source)
{
    struct go_heap *self = (struct go_heap *)source;
    uint64_t offset = self->fields ? 0 : offset_in(version_of(source));
    if (offset)
        self->fields = source_symbol(source, "runtime.gcController") + offset;
    struct pacer_fields fields;
    if (!self->fields || !PROCESS_READ(source_process(source), self->fields, &fields))
        return 0;
    self->is_confirmed |= fields.triggered == UINT64_MAX;
    return self->is_confirmed ? fields.live : 0;
}

const struct source_type go_heap_source = {
    .size = sizeof(struct go_heap),
    .rank = RANK_OWN_RULES,
    .open = open_heap,
    .heap_size = heap_size,
    .allocator = &(const struct allocator){"Go's heap", .refusal = "unspool cannot watch it"},
    .is_interpreter = true,
};
