/*
 * A prototype is one block that hardly changes, so it is read once, however late. But it can be
 * collected, and the next often gets its address. What is remembered of one therefore counts only
 * if the sample shows the same header, and the same id and hash for the name of its chunk.
 */
#include "runtimes/luajit/prototypes.h"

#include "base/ranges.h"

enum {
    MAX_PROTOTYPE = 16 << 20,
    MAX_REMEMBERED = 64 << 20, /* bytes */
    MAX_TEXT = 4096,
    MAX_QUOTED = 40,
    MAX_SEARCHED = 256 << 10,
    BUILT_IN = -1, /* as a first line */
};

static void clear_prototype(void *pointer)
{
    struct prototype *self = pointer;
    g_free(self->bytes);
    g_free(self->file);
    g_free(self->name);
    g_clear_pointer(&self->native_callees, g_hash_table_unref);
}

struct prototype *prototype_ref(struct prototype *prototype)
{
    return g_rc_box_acquire(prototype);
}

void prototype_unref(struct prototype *prototype)
{
    g_rc_box_release_full(prototype, clear_prototype);
}

void prototypes_init(struct prototypes *self, struct sampled_memory *memory)
{
    *self = (struct prototypes){memory, range_tree_new((GDestroyNotify)prototype_unref),
                                g_ptr_array_new_with_free_func((GDestroyNotify)prototype_unref)};
}

void prototypes_clear(struct prototypes *self)
{
    g_tree_unref(self->known);
    g_ptr_array_unref(self->replaced);
}

void prototypes_begin(struct prototypes *self)
{
    self->walk++;
    g_ptr_array_set_size(self->replaced, 0);
    if (self->bytes < MAX_REMEMBERED / 2)
        return;
    g_tree_remove_all(self->known);
    self->bytes = 0;
}

char *lua_string_text(const struct process *process, uint64_t address)
{
    struct lua_string string;
    char text[MAX_TEXT];
    if (!PROCESS_READ(process, address, &string) || string.type != TYPE_STRING)
        return NULL;
    size_t length = MIN(string.length, sizeof text);
    return length == 0 || process_read_all(process, address + sizeof string, text, length)
               ? g_utf8_make_valid(text, (gssize)length)
               : NULL;
}

/* A chunk that was loaded from a string is named by its own text, unless it was given a name. */
static char *file_of(const struct lua_prototype *header, const char *chunk)
{
    if (header->first_line == (uint32_t)BUILT_IN)
        return g_strdup_printf("[builtin:%s]", chunk);
    if (*chunk == '@' || *chunk == '=')
        return g_strdup(chunk + 1);
    size_t length = MIN(strcspn(chunk, "\r\n"), MAX_QUOTED);
    g_autofree char *start = g_utf8_make_valid(chunk, (gssize)length);
    return g_strdup_printf("[string \"%s%s\"]", start, chunk[length] ? "..." : "");
}

static bool is_plausible(const struct lua_prototype *header, uint64_t address)
{
    uint64_t used = sizeof *header + (uint64_t)header->instruction_count * INSTRUCTION_SIZE;
    return header->type == TYPE_PROTOTYPE && header->instruction_count > 0 &&
           header->size <= MAX_PROTOTYPE && header->constants - address >= used &&
           header->constants - address <= header->size && address + header->size > address;
}

static bool is_same(const struct prototype *known, const struct lua_prototype *header,
                    const struct lua_string *chunk_name)
{
    const struct lua_prototype *old = &known->header;
    return header->type == TYPE_PROTOTYPE && header->instruction_count == old->instruction_count &&
           header->size == old->size && header->constants == old->constants &&
           header->first_line == old->first_line && header->line_count == old->line_count &&
           header->chunk_name == old->chunk_name && chunk_name->id == known->chunk_name.id &&
           chunk_name->hash == known->chunk_name.hash;
}

static bool is_present(const struct process *process, const struct prototype *known)
{
    struct lua_prototype header;
    struct lua_string chunk_name;
    return PROCESS_READ(process, known->range.start, &header) &&
           PROCESS_READ(process, header.chunk_name, &chunk_name) &&
           is_same(known, &header, &chunk_name);
}

static void remember(struct prototypes *self, struct prototype *new)
{
    for (struct prototype *old; (old = range_tree_first(self->known, new->range));) {
        g_ptr_array_add(self->replaced, prototype_ref(old));
        range_tree_remove(self->known, old->range);
    }
    range_tree_insert(self->known, new);
    self->bytes += sizeof *new + new->header.size + strlen(new->file);
}

static struct prototype *load(struct prototypes *self, uint64_t address)
{
    const struct process *process = source_process(self->memory->source);
    struct prototype new = {.present_in = self->walk};
    if (self->bytes >= MAX_REMEMBERED || !PROCESS_READ(process, address, &new.header) ||
        !is_plausible(&new.header, address) ||
        !PROCESS_READ(process, new.header.chunk_name, &new.chunk_name))
        return NULL;
    new.range = (struct range){address, address + new.header.size};
    new.bytes = process_copy(process, address, new.header.size);
    g_autofree char *chunk = lua_string_text(process, new.header.chunk_name);
    if (!new.bytes || !chunk || !is_present(process, &new)) {
        g_free(new.bytes);
        return NULL;
    }
    new.file = file_of(&new.header, chunk);
    struct prototype *kept = g_rc_box_dup(sizeof new, &new);
    remember(self, kept);
    return kept;
}

static struct prototype *known_around(const struct prototypes *self, uint64_t address)
{
    return range_tree_first(self->known, (struct range){address, address + 1});
}

struct prototype *prototype_sampled(struct prototypes *self, uint64_t bytecode)
{
    struct lua_prototype header;
    struct lua_string chunk_name;
    uint64_t address = bytecode - sizeof header;
    struct prototype *found = known_around(self, address);
    if (found && found->range.start != address)
        found = NULL;
    if (found && found->sampled_in == self->walk)
        return found;
    if (!sampled_read(self->memory, address, &header, sizeof header) ||
        !sampled_read(self->memory, header.chunk_name, &chunk_name, sizeof chunk_name))
        return NULL;
    if (!found || !is_same(found, &header, &chunk_name))
        found = load(self, address);
    if (!found || !is_same(found, &header, &chunk_name))
        return NULL;
    found->sampled_in = self->walk;
    return found;
}

static struct prototype *still_around(struct prototypes *self, uint64_t pc)
{
    struct prototype *found = known_around(self, pc);
    if (!found || (found->present_in != self->walk &&
                   !is_present(source_process(self->memory->source), found)))
        return NULL;
    found->present_in = self->walk;
    return found;
}

struct prototype *prototype_present(struct prototypes *self, uint64_t bytecode)
{
    struct prototype *found = still_around(self, bytecode);
    return found && prototype_bytecode(found) == bytecode
               ? found
               : load(self, bytecode - sizeof(struct lua_prototype));
}

/* A header is known by its pointer into its own block. */
static uint64_t find_header(const struct process *process, uint64_t pc)
{
    struct lua_prototype header;
    uint8_t bytes[PAGE_BYTES + sizeof header];
    for (uint64_t page = pc - pc % PAGE_BYTES; page && pc - page < MAX_SEARCHED;
         page -= PAGE_BYTES) {
        size_t size = MIN(pc - page, sizeof bytes) / SLOT_SIZE * SLOT_SIZE;
        if (size > 0 && !process_read_all(process, page, bytes, size))
            return 0;
        for (size_t end = size; end >= sizeof header; end -= SLOT_SIZE) {
            memcpy(&header, bytes + end - sizeof header, sizeof header);
            if (is_plausible(&header, page + end - sizeof header))
                return page + end - sizeof header;
        }
    }
    return 0;
}

struct prototype *prototype_around(struct prototypes *self, uint64_t pc)
{
    struct prototype *found =
        still_around(self, pc) ?: load(self, find_header(source_process(self->memory->source), pc));
    return found && prototype_position(found, pc) != NO_POSITION ? found : NULL;
}

uint32_t prototype_position(const struct prototype *prototype, uint64_t pc)
{
    uint64_t position = (pc - prototype_bytecode(prototype)) / INSTRUCTION_SIZE;
    return position < prototype->header.instruction_count && pc % INSTRUCTION_SIZE == 0
               ? position
               : NO_POSITION;
}

struct cursor prototype_part(const struct prototype *prototype, uint64_t address)
{
    return cursor_after(cursor_of(prototype->bytes, prototype->header.size),
                        address - prototype->range.start);
}

struct instruction prototype_instruction(const struct prototype *prototype, uint32_t position)
{
    struct instruction instruction;
    CURSOR_READ_AT(prototype_part(prototype, prototype_bytecode(prototype)),
                   (uint64_t)position * INSTRUCTION_SIZE, &instruction);
    return instruction;
}

static uint32_t operand_target(struct instruction jump, uint32_t position)
{
    return position + 1 + operand_d(jump) - JUMP_BIAS;
}

/* A loop that has been compiled has lost its operand, but the jump that enters it remains. */
static uint32_t find_loop_body(const struct prototype *prototype, uint32_t position,
                               bool is_numeric)
{
    for (uint32_t at = position; at-- > 1;) {
        struct instruction entry = prototype_instruction(prototype, at);
        if (is_numeric ? entry.op >= OP_FOR && entry.op < OP_FOR_AGAIN &&
                             operand_target(entry, at) == position + 1
                       : (entry.op == OP_JUMP || entry.op == OP_IS_NEXT) &&
                             operand_target(entry, at) == position - 1 &&
                             entry.a == prototype_instruction(prototype, position).a)
            return at + 1;
    }
    return NO_POSITION;
}

uint32_t prototype_jump_target(const struct prototype *prototype, uint32_t position)
{
    struct instruction jump = prototype_instruction(prototype, position);
    if (jump.op == OP_FOR_AGAIN + COMPILED || jump.op == OP_ITERATE_AGAIN + COMPILED)
        return find_loop_body(prototype, position, is_for_again(jump));
    return jump.op == OP_JUMP || jump.op == OP_CLOSE || jump.op == OP_IS_NEXT ||
                   (jump.op >= OP_FOR && jump.op < OP_LOOP)
               ? operand_target(jump, position)
               : NO_POSITION;
}

uint64_t prototype_object(const struct prototype *prototype, uint64_t number)
{
    struct cursor place =
        prototype_part(prototype, prototype->header.constants - (number + 1) * SLOT_SIZE);
    return cursor_u64(&place);
}

uint64_t prototype_string_operand(const struct prototype *prototype, struct instruction instruction)
{
    switch (instruction.op) {
    case OP_GET_FIELD:
    case OP_SET_FIELD:
        return prototype_object(prototype, instruction.c);
    case OP_EQUAL_STRING:
    case OP_UNEQUAL_STRING:
    case OP_STRING:
    case OP_GET_GLOBAL:
    case OP_SET_GLOBAL:
        return prototype_object(prototype, operand_d(instruction));
    default:
        return 0;
    }
}

/* The first instruction is a header, which has no entry. */
uint32_t prototype_line(const struct prototype *prototype, uint32_t position)
{
    const struct lua_prototype *header = &prototype->header;
    if (position == NO_POSITION || !header->lines)
        return 0;
    if (position == 0)
        return header->first_line;
    uint64_t width = header->line_count <= UINT8_MAX ? 1 : header->line_count <= UINT16_MAX ? 2 : 4;
    struct cursor entry = prototype_part(prototype, header->lines + (position - 1) * width);
    uint64_t line = header->first_line + cursor_unsigned(&entry, width);
    return entry.has_failed ? 0 : line;
}
