/*
 * A trace makes no frames for the calls that it has inlined. But it must be able to at each exit,
 * so it has snapshots, which list those frames' functions and links as constants, and say where in
 * the machine code each takes effect.
 *
 * Traces are read late. That is safe because machine code is never overwritten: it goes all at
 * once, and the next goes to a random address. A trace keeps its prototypes alive.
 */
#include "runtimes/luajit/traces.h"

#include "base/clock.h"
#include "base/ranges.h"
#include "process/mappings.h"

enum {
    MAX_TRACES = 1 << 16,
    MAX_REMEMBERED_FRAMES = 1 << 18,
    MAX_ENTRIES = 1 << 20,
    MAX_AREA = 64 << 20,
    TRACE_TABLE_SIZE = 12, /* from the pointer to it */

    /* An entry is a slot's number, flags and a reference into the IR, whose constants come first.
     */
    FIRST_VARIABLE = 0x8000,
    ENTRY_IS_LINK = 0x10000,
    ENTRY_SLOT_SHIFT = 24,
    SLOTS = 256,
    FIRST_BASE = 2,
};

/* How the unwind table begins that LuaJIT gives each block, for the sake of exceptions. */
static const char area_mark[] = "\x1c\0\0\0\0\0\0\0\x01zPR";

struct stretch {
    uint32_t code_offset, first, count;
    bool replaces_base, follows_call;
};

struct trace {
    struct range code;
    uint64_t global, address, seen_at;
    struct lua_trace header;
    GArray *stretches, *frames;
};

struct reading {
    struct traces *traces;
    struct trace *trace;
    struct cursor entries, constants;
};

static void free_trace(struct trace *trace)
{
    for (guint i = 0; i < trace->frames->len; i++)
        g_clear_pointer(&g_array_index(trace->frames, struct lua_frame, i).prototype,
                        prototype_unref);
    g_array_unref(trace->frames);
    g_array_unref(trace->stretches);
    g_free(trace);
}

void traces_init(struct traces *self, const struct luajit_vm *vm, struct prototypes *prototypes)
{
    *self = (struct traces){vm, prototypes, range_tree_new((GDestroyNotify)free_trace)};
}

void traces_clear(struct traces *self)
{
    g_tree_unref(self->known);
}

static const struct process *process_of(const struct traces *self)
{
    return source_process(self->prototypes->memory->source);
}

/* A constant of 64 bits follows its instruction. 0 for a variable. */
static uint64_t constant_of(const struct reading *reading, uint32_t entry)
{
    uint64_t index = (uint16_t)entry - (uint64_t)reading->trace->header.first_constant, value;
    CURSOR_READ_AT(reading->constants, (index + 1) * SLOT_SIZE, &value);
    return index < FIRST_VARIABLE ? value : 0;
}

static bool add_frame(struct reading *reading, uint64_t function, uint64_t pc)
{
    struct lua_frame frame = {.function = function, .is_compiled = true};
    struct lua_function header = {0};
    if (function && (!PROCESS_READ(process_of(reading->traces), function, &header) ||
                     header.type != TYPE_FUNCTION))
        return false;
    uint64_t builtins_end = reading->traces->vm->dispatch_table + PAGE_BYTES;
    if (header.builtin) {
        frame.native = native_identity(&header);
    } else if (!function && pc - reading->trace->global < builtins_end) {
        /* One with many closures, such as gmatch's. Its bytecode follows the dispatch table. */
        frame.native = pc;
    } else {
        struct prototypes *prototypes = reading->traces->prototypes;
        struct prototype *found = function ? prototype_present(prototypes, header.bytecode)
                                           : prototype_around(prototypes, pc);
        if (!found)
            return false;
        frame.prototype = prototype_ref(found);
        frame.position = prototype_position(found, pc);
    }
    g_array_append_val(reading->trace->frames, frame);
    return true;
}

static bool add_frames(struct reading *reading, const uint32_t *slots, unsigned base, uint64_t pc)
{
    for (; base >= FIRST_BASE && base <= SLOTS; base--) {
        if (base > FIRST_BASE && !(slots[base - 1] & ENTRY_IS_LINK))
            continue;
        uint64_t link = base > FIRST_BASE ? constant_of(reading, slots[base - 1]) : 0;
        if (link_kind(link) == CALLED_WITH_VARARGS)
            continue;
        bool is_own = base > FIRST_BASE || (slots[1] & ENTRY_IS_LINK);
        if (reading->trace->frames->len >= MAX_REMEMBERED_FRAMES ||
            !add_frame(reading, is_own ? constant_of(reading, slots[base - 2]) : 0, pc))
            return false;
        if (link_kind(link) == CALLED_AS_METAMETHOD && base > FIRST_BASE)
            link = constant_of(reading, slots[base - FRAME_CONTINUED_PC / SLOT_SIZE]);
        pc = link - INSTRUCTION_SIZE;
    }
    return base < FIRST_BASE;
}

/* After its entries comes a word with its pc and, in the lowest byte, its innermost frame. */
static void add_stretch(struct reading *reading, const struct lua_snapshot *snapshot)
{
    struct cursor entries =
        cursor_after(reading->entries, (uint64_t)snapshot->first_entry * sizeof(uint32_t));
    uint32_t slots[SLOTS] = {0};
    for (unsigned i = 0; i < snapshot->entry_count; i++) {
        uint32_t entry = cursor_u32(&entries);
        slots[entry >> ENTRY_SLOT_SHIFT] = entry;
    }
    uint64_t place = cursor_u64(&entries);
    GArray *frames = reading->trace->frames;
    struct stretch stretch = {snapshot->code_offset, frames->len,
                              .replaces_base = slots[1] & ENTRY_IS_LINK};
    if (!entries.has_failed &&
        add_frames(reading, slots, (uint8_t)place + FIRST_BASE, place >> CHAR_BIT)) {
        const struct lua_frame *top = &g_array_index(frames, struct lua_frame, stretch.first);
        stretch.count = frames->len - stretch.first;
        stretch.follows_call =
            top->prototype && is_call(prototype_instruction(top->prototype, top->position - 1));
    }
    g_array_append_val(reading->trace->stretches, stretch);
}

static bool read_header(const struct traces *self, uint64_t address, struct lua_trace *header)
{
    return address && PROCESS_READ(process_of(self), address, header) && header->type == TYPE_TRACE;
}

static bool is_same(const struct lua_trace *one, const struct lua_trace *other)
{
    return one->code == other->code && one->code_size == other->code_size &&
           one->first_pc == other->first_pc && one->entry_count == other->entry_count;
}

static bool read_snapshots(struct traces *self, struct trace *trace)
{
    const struct lua_trace *header = &trace->header;
    if (header->first_constant >= FIRST_VARIABLE || header->entry_count > MAX_ENTRIES)
        return false;
    const struct process *process = process_of(self);
    size_t entries_size = header->entry_count * sizeof(uint32_t);
    size_t constants_size = (size_t)(FIRST_VARIABLE - header->first_constant) * SLOT_SIZE;
    g_autofree struct lua_snapshot *snapshots =
        process_copy(process, header->snapshots, header->snapshot_count * sizeof *snapshots);
    g_autofree void *entries = process_copy(process, header->entries, entries_size);
    g_autofree void *constants = process_copy(
        process, header->ir + (uint64_t)header->first_constant * SLOT_SIZE, constants_size);
    struct reading reading = {self, trace, cursor_of(entries, entries_size),
                              cursor_of(constants, constants_size)};
    for (unsigned i = 0; snapshots && entries && constants && i < header->snapshot_count; i++)
        add_stretch(&reading, &snapshots[i]);
    struct lua_trace after;
    return trace->stretches->len > 0 && read_header(self, trace->address, &after) &&
           is_same(header, &after);
}

/* NULL unless its code has the pc. */
static struct trace *load(struct traces *self, uint64_t global, uint64_t address, uint64_t pc)
{
    struct lua_trace header;
    if (!read_header(self, address, &header) ||
        !range_holds((struct range){header.code, header.code + header.code_size}, pc))
        return NULL;
    struct trace *trace = g_new(struct trace, 1);
    *trace = (struct trace){{header.code, header.code + header.code_size},
                            global,
                            address,
                            clock_now(),
                            header,
                            g_array_new(FALSE, FALSE, sizeof(struct stretch)),
                            g_array_new(FALSE, FALSE, sizeof(struct lua_frame))};
    if (!read_snapshots(self, trace)) {
        free_trace(trace);
        return NULL;
    }
    self->frame_count += trace->frames->len + trace->stretches->len;
    if (self->frame_count > MAX_REMEMBERED_FRAMES) {
        g_tree_remove_all(self->known);
        self->frame_count = 0;
    }
    for (struct trace *old; (old = range_tree_first(self->known, trace->code));)
        range_tree_remove(self->known, old->code);
    range_tree_insert(self->known, trace);
    return trace;
}

/* The global state has the running trace's number, except at its start and during a collection. */
static struct trace *search(struct traces *self, uint64_t global, uint64_t pc)
{
    const struct process *process = process_of(self);
    uint64_t table;
    uint32_t count, number = 0;
    if (!PROCESS_READ(process, global + self->vm->trace_table, &table) ||
        !PROCESS_READ(process, global + self->vm->trace_table + TRACE_TABLE_SIZE, &count) ||
        count > MAX_TRACES)
        return NULL;
    g_autofree uint64_t *addresses = process_copy(process, table, count * sizeof *addresses);
    sampled_read(self->prototypes->memory, global + GLOBAL_ACTIVITY, &number, sizeof number);
    struct trace *found =
        addresses && number < count ? load(self, global, addresses[number], pc) : NULL;
    while (addresses && !found && count > 0)
        found = load(self, global, addresses[--count], pc);
    return found;
}

/* One that has been freed since still tells what was there, unless another has taken its place. */
static struct trace *find_trace(struct traces *self, uint64_t global, uint64_t pc)
{
    struct trace *known = range_tree_first(self->known, (struct range){pc, pc + 1});
    if (!known)
        return search(self, global, pc);
    if (known->seen_at >= self->prototypes->memory->snapshot->time)
        return known;
    struct lua_trace header;
    known->seen_at = clock_now();
    if (read_header(self, known->address, &header) && is_same(&known->header, &header))
        return known;
    return search(self, global, pc) ?: known;
}

static const struct stretch *stretch_at(const struct trace *trace, site_key key)
{
    const struct stretch *stretch = &g_array_index(trace->stretches, struct stretch, 0);
    const struct stretch *last = stretch + trace->stretches->len - 1;
    while (stretch < last && stretch[1].code_offset <= key_address(key) - trace->code.start)
        stretch++;
    /* A call through the FFI gets a snapshot just after it, and perhaps none in its own function.
     */
    bool next_is_nearer = key_is_return(key) && stretch < last && stretch[1].follows_call &&
                          stretch[1].count >= stretch->count;
    return stretch + next_is_nearer;
}

bool traces_find(struct traces *self, uint64_t global, site_key key, struct trace_frames *found)
{
    uint64_t pc = key_address(key);
    *found = (struct trace_frames){0};
    if (!key_is_return(key) && !range_tree_first(self->known, (struct range){pc, pc + 1}) &&
        luajit_is_exit_stub(process_of(self), pc))
        return true;
    const struct trace *trace = find_trace(self, global, pc);
    const struct stretch *stretch = trace ? stretch_at(trace, key) : NULL;
    if (!stretch || stretch->count == 0)
        return false;
    *found = (struct trace_frames){&g_array_index(trace->frames, struct lua_frame, stretch->first),
                                   stretch->count, stretch->replaces_base};
    if (trace->header.link && !trace->header.loop &&
        trace->code.end - pc <= luajit_trace_ending(trace->header.stack_size))
        *found = (struct trace_frames){found->frames, 1};
    return true;
}

/* 0 if there is none. */
static uint64_t mapping_start(const struct process *process, uint64_t address)
{
    g_autoptr(GArray) mappings = process_mappings(process);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (range_holds((struct range){mapping->start, mapping->end}, address))
            return mapping->start;
    }
    return 0;
}

/* Areas that adjoin are one mapping. */
struct range luajit_code_area(const struct source *source, uint64_t address)
{
    uint64_t lowest = mapping_start(source_process(source), address);
    struct {
        uint64_t next, size;
        char table[sizeof area_mark];
    } head;
    for (uint64_t page = address - address % PAGE_BYTES;
         lowest && page >= lowest && address - page < MAX_AREA &&
         PROCESS_READ(source_process(source), page, &head);
         page -= PAGE_BYTES)
        if (memcmp(head.table, area_mark, sizeof area_mark) == 0)
            return address - page < head.size && head.size <= MAX_AREA
                       ? (struct range){page, page + head.size}
                       : (struct range){0};
    return (struct range){0};
}

/* A compiler may have built the mark into instructions, but it is made in order to be registered.
 */
bool luajit_marks_code_areas(const struct source *source, struct cursor constants)
{
    return (constants.left && memmem(constants.at, constants.left, area_mark, sizeof area_mark)) ||
           source_import(source, "__register_frame");
}
