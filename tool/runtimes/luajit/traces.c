/*
 * A trace makes no frames for the calls that it has inlined. But it must be able to at each exit,
 * so it has snapshots, which list those frames' functions and links as constants, and say where in
 * the machine code each takes effect. What is called between two is worked out in places.c, when a
 * sample first falls there.
 *
 * Traces are read late. That is safe because machine code is never overwritten: it goes all at
 * once, and the next goes to a random address. A trace keeps its prototypes alive.
 */
#include "runtimes/luajit/traces.h"

#include "base/clock.h"
#include "base/ranges.h"
#include "process/mappings.h"
#include "runtimes/luajit/places.h"

enum {
    MAX_TRACES = 1 << 16,
    MAX_REMEMBERED_FRAMES = 1 << 18,
    MAX_ENTRIES = 1 << 20,
    MAX_TRACE_CODE = 1 << 17, /* offsets in snapshots have 16 bits */
    MAX_AREA = 64 << 20,
    TRACE_TABLE_SIZE = 12, /* from the pointer to it */

    /* An entry is a slot's number, flags and a reference into the IR. */
    ENTRY_IS_LINK = 0x10000,
    ENTRY_SLOT_SHIFT = 24,
    SLOTS = 256,
};

/* How the unwind table begins that LuaJIT gives each block, for the sake of exceptions. */
static const char area_mark[] = "\x1c\0\0\0\0\0\0\0\x01zPR";

struct stretch {
    uint32_t code_offset, first_ir, first, count;
    bool replaces_base;
    struct places *places;
};

struct trace {
    struct range code;
    uint64_t global, address, seen_at;
    struct lua_trace header;
    GArray *stretches, *frames;
    struct trace_ir *ir;
    void *bytes;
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
    for (guint i = 0; i < trace->stretches->len; i++)
        g_clear_pointer(&g_array_index(trace->stretches, struct stretch, i).places, places_free);
    g_clear_pointer(&trace->ir, trace_ir_free);
    g_free(trace->bytes);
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
    struct stretch stretch = {snapshot->code_offset, snapshot->ir, frames->len,
                              .replaces_base = slots[1] & ENTRY_IS_LINK};
    if (!entries.has_failed &&
        add_frames(reading, slots, (uint8_t)place + FIRST_BASE, place >> CHAR_BIT))
        stretch.count = frames->len - stretch.first;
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

/* A side trace has them from its parent. One that a metamethod is may be called again. */
static void explain_first_frames(struct trace *trace)
{
    const struct lua_frame *frames = (const struct lua_frame *)trace->frames->data;
    for (uint32_t i = 0; i + 1 < g_array_index(trace->stretches, struct stretch, 0).count; i++) {
        const struct lua_frame *caller = &frames[i + 1];
        if (caller->prototype &&
            !is_call(prototype_instruction(caller->prototype, caller->position)))
            continue;
        for (unsigned callee = 0; callee < trace->ir->callee_count; callee++)
            if (trace->ir->callees[callee].function == frames[i].function)
                trace->ir->unexplained &= ~((callee_set)1 << callee);
    }
}

static bool read_snapshots(struct traces *self, struct trace *trace)
{
    const struct lua_trace *header = &trace->header;
    if (header->first_constant >= FIRST_VARIABLE || header->entry_count > MAX_ENTRIES ||
        header->code_size > MAX_TRACE_CODE)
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
    trace->ir = trace_ir_read(self->prototypes, header);
    if (trace->ir && trace->stretches->len > 0)
        explain_first_frames(trace);
    trace->bytes = process_copy(process, header->code, header->code_size);
    struct lua_trace after;
    return trace->stretches->len > 0 && trace->bytes && read_header(self, trace->address, &after) &&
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
    self->frame_count +=
        trace->frames->len + trace->stretches->len +
        (header.code_size + (trace->ir ? (trace->ir->end - trace->ir->first) * SLOT_SIZE : 0)) /
            sizeof(struct lua_frame);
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

static struct stretch *stretch_at(const struct trace *trace, uint32_t code_offset)
{
    struct stretch *stretch = &g_array_index(trace->stretches, struct stretch, 0);
    const struct stretch *last = stretch + trace->stretches->len - 1;
    while (stretch < last && stretch[1].code_offset <= code_offset)
        stretch++;
    return stretch;
}

static struct trace_frames frames_of(const struct trace *trace, const struct stretch *stretch)
{
    return (struct trace_frames){&g_array_index(trace->frames, struct lua_frame, stretch->first),
                                 stretch->count, stretch->replaces_base};
}

/* A loop ends where its trace began. */
static void find_places(struct traces *self, const struct trace *trace, struct stretch *stretch)
{
    const struct stretch *first = &g_array_index(trace->stretches, struct stretch, 0);
    bool is_last = stretch == first + trace->stretches->len - 1;
    struct stretch_facts facts = {trace->ir,
                                  process_of(self),
                                  frames_of(trace, first),
                                  frames_of(trace, stretch),
                                  frames_of(trace, is_last ? first : stretch + 1),
                                  .is_first = stretch == first,
                                  .root = trace->header.root};
    if (trace->header.loop)
        facts.barrier = facts.first;
    else if (trace->header.link)
        facts.barrier = frames_of(trace, stretch_at(trace, UINT32_MAX));
    if (trace->ir)
        facts.part =
            trace_ir_part(trace->ir, stretch->first_ir, is_last ? UINT32_MAX : stretch[1].first_ir);
    struct range code = {stretch->code_offset,
                         is_last ? trace->header.code_size : stretch[1].code_offset};
    g_autoptr(GArray) clues =
        luajit_find_clues(self->vm, cursor_of(trace->bytes, trace->header.code_size), code);
    stretch->places = places_new(&facts, clues);
    self->frame_count += stretch->places->frames->len + stretch->places->starts->len;
}

bool traces_find(struct traces *self, uint64_t global, site_key key, struct trace_frames *found)
{
    uint64_t pc = key_address(key);
    *found = (struct trace_frames){0};
    if (self->frame_count > MAX_REMEMBERED_FRAMES) {
        g_tree_remove_all(self->known);
        self->frame_count = 0;
    }
    if (!key_is_return(key) && !range_tree_first(self->known, (struct range){pc, pc + 1}) &&
        luajit_is_exit_stub(process_of(self), pc))
        return true;
    const struct trace *trace = find_trace(self, global, pc);
    struct stretch *stretch = trace ? stretch_at(trace, pc - trace->code.start) : NULL;
    if (!stretch || stretch->count == 0)
        return false;
    /* After the last snapshot, any other trace only stores what that lists. */
    if (!trace->header.loop && stretch == stretch_at(trace, UINT32_MAX)) {
        *found = frames_of(trace, stretch);
        if (trace->header.link &&
            trace->code.end - pc <= luajit_trace_ending(trace->header.stack_size))
            *found = (struct trace_frames){found->frames, 1};
        return true;
    }
    if (!stretch->places)
        find_places(self, trace, stretch);
    *found = places_at(stretch->places, pc - trace->code.start);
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
