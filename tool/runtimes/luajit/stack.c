/*
 * Each coroutine has a stack of values. Below a frame's base are its function and a link, which
 * leads to the base before. A link that says "called by C" ends the frames of one activation, and
 * the next activation on the same coroutine goes on from there.
 *
 * Every step is checked: a link must point just after a call in the very function that it leads
 * to, and a coroutine's outermost activation must end at the bottom of its stack.
 */
#include "runtimes/luajit/stack.h"

/* A frame, of which as yet only this is known. */
struct place {
    uint64_t base, pc;
};

void lua_stack_begin(struct lua_stack *self)
{
    self->thread_count = self->page_start = 0;
    memset(self->recent, 0, sizeof self->recent);
}

static uint64_t c_frame_word(const struct lua_stack *self, uint64_t c_frame, uint16_t offset)
{
    uint64_t word;
    return stack_read(self->memory->snapshot->stack, c_frame + offset, &word) ? word : 0;
}

/* The innermost of a thread's that is not below an address, or 0. */
static uint64_t c_frame_from(const struct lua_stack *self, uint64_t c_frame, uint64_t address)
{
    for (unsigned steps = 0; c_frame && steps < MAX_LUA_THREADS; steps++) {
        c_frame &= ~(uint64_t)C_FRAME_FLAGS;
        if (c_frame >= address)
            return c_frame;
        c_frame = c_frame_word(self, c_frame, luajit_c_frame.previous);
    }
    return 0;
}

uint64_t lua_stack_find_c_frame(struct lua_stack *self, const struct activation *activation,
                                uint64_t sp)
{
    uint64_t thread =
        activation->thread
            ?: sampled_word(self->memory, activation->global + self->vm->running_thread);
    struct lua_thread header;
    if (!sampled_read(self->memory, thread, &header, sizeof header) ||
        header.global != activation->global)
        return 0;
    uint64_t c_frame = c_frame_from(self, header.c_frame, sp);
    return c_frame && c_frame_word(self, c_frame, luajit_c_frame.thread) == thread ? c_frame : 0;
}

static struct entered_thread *enter_thread(struct lua_stack *self, uint64_t address, size_t number)
{
    for (size_t i = 0; i < self->thread_count; i++)
        if (self->threads[i].address == address)
            return &self->threads[i];
    if (self->thread_count == MAX_LUA_THREADS)
        return NULL;
    struct entered_thread *thread = &self->threads[self->thread_count];
    *thread = (struct entered_thread){address, .first_activation = number};
    if (!sampled_read(self->memory, address, &thread->header, sizeof thread->header) ||
        thread->header.type != TYPE_THREAD)
        return NULL;
    self->thread_count++;
    return thread;
}

/* 0 if it cannot be read. */
static uint64_t read_slot(struct lua_stack *self, uint64_t address)
{
    if (address < self->thread->header.stack || address % SLOT_SIZE)
        return 0;
    if (!snapshot_is_live(self->memory->snapshot))
        return sampled_word(self->memory, address);
    uint64_t start = address - address % PAGE_BYTES;
    if (start != self->page_start)
        self->page_start =
            sampled_read(self->memory, start, self->page, sizeof self->page) ? start : 0;
    return self->page_start ? self->page[(address - start) / SLOT_SIZE] : 0;
}

static enum outcome read_frame(struct lua_stack *self, uint64_t base, struct lua_frame *frame)
{
    uint64_t function = object_of(TYPE_FUNCTION, read_slot(self, base - FRAME_FUNCTION));
    struct lua_frame *recent = &self->recent[function % RECENT_FUNCTIONS];
    if (!function)
        return OUTCOME_RUNTIME_IN_FLUX;
    if (recent->function != function) {
        struct lua_function header;
        if (!sampled_read(self->memory, function, &header, offsetof(struct lua_function, native)) ||
            header.type != TYPE_FUNCTION)
            return OUTCOME_RUNTIME_IN_FLUX;
        struct lua_frame found = {.position = NO_POSITION, .function = function};
        if (header.builtin) {
            header.native =
                sampled_word(self->memory, function + offsetof(struct lua_function, native));
            found.native = native_identity(&header);
        } else if (!(found.prototype = prototype_sampled(self->prototypes, header.bytecode))) {
            return snapshot_is_live(self->memory->snapshot) ? OUTCOME_RUNTIME_IN_FLUX
                                                            : OUTCOME_CODE_CHANGED;
        }
        *recent = found;
    }
    *frame = *recent;
    frame->base = base;
    return OUTCOME_OK;
}

/* Whether the pc is just after one of the frame's instructions. */
static bool set_position(struct lua_frame *frame, uint64_t pc)
{
    if (frame->prototype)
        frame->position = prototype_position(frame->prototype, pc - INSTRUCTION_SIZE);
    return frame->position != NO_POSITION;
}

/*
 * How far below a Lua caller's base is, only its call says. Rather than read that from wherever the
 * link points, this looks for the function in whose bytecode that is, and whose call fits.
 */
static enum outcome find_lua_caller(struct lua_stack *self, uint64_t base, uint64_t link,
                                    struct lua_frame *caller)
{
    enum outcome outcome = OUTCOME_RUNTIME_IN_FLUX;
    for (uint64_t slot = 0; slot <= UINT8_MAX; slot++) {
        uint64_t candidate = base - FRAME_FUNCTION - slot * SLOT_SIZE;
        if (candidate - FRAME_FUNCTION < self->thread->header.stack)
            break;
        uint64_t its_link = read_slot(self, candidate - FRAME_LINK);
        if (its_link == 0 || its_link >> RECIPE_TAG_SHIFT) /* a value, and so no frame */
            continue;
        enum outcome read = read_frame(self, candidate, caller);
        if (read == OUTCOME_CODE_CHANGED)
            outcome = read;
        if (read != OUTCOME_OK || !set_position(caller, link))
            continue;
        struct instruction call = prototype_instruction(caller->prototype, caller->position);
        /* An iterator's call may have been patched to a loop, which keeps the operand. */
        if (call.a == slot && call.op >= OP_CALL_MANY)
            return OUTCOME_OK;
    }
    return outcome;
}

static bool is_placeholder(struct lua_stack *self, uint64_t base)
{
    return object_of(TYPE_THREAD, read_slot(self, base - FRAME_FUNCTION)) == self->thread->address;
}

/* Appends the frame at a base, unless that only holds a place while an error is raised. */
static enum outcome add_frame(struct lua_stack *self, struct place place, bool needs_position)
{
    struct lua_frame frame;
    if (is_placeholder(self, place.base))
        return OUTCOME_OK;
    enum outcome outcome = read_frame(self, place.base, &frame);
    if (outcome != OUTCOME_OK)
        return outcome;
    if (!set_position(&frame, place.pc) && frame.prototype && needs_position)
        return OUTCOME_RUNTIME_IN_FLUX;
    g_array_append_val(self->frames, frame);
    return OUTCOME_OK;
}

/* Appends the callers of the frame at `base`, as far as the activation goes. */
static enum outcome add_callers(struct lua_stack *self, uint64_t base, uint64_t link)
{
    for (; link && self->frames->len < MAX_FRAMES; link = read_slot(self, base - FRAME_LINK)) {
        enum lua_link kind = link_kind(link);
        enum outcome outcome = OUTCOME_OK;
        if (kind == CALLED_BY_LUA) {
            struct lua_frame caller;
            if ((outcome = find_lua_caller(self, base, link, &caller)) != OUTCOME_OK)
                return outcome;
            g_array_append_val(self->frames, caller);
            base = caller.base;
            continue;
        }
        if (link_distance(link) == 0 || link_distance(link) > base - self->thread->header.stack)
            return OUTCOME_RUNTIME_IN_FLUX;
        struct place caller = {base - link_distance(link)};
        bool is_continued = kind == CALLED_AS_METAMETHOD;
        if (kind == CALLED_BY_C || (is_continued && read_slot(self, base - FRAME_CONTINUATION) ==
                                                        CONTINUATION_OF_CALLBACK)) {
            self->thread->base = caller.base;
            return OUTCOME_OK;
        }
        if (is_continued)
            caller.pc = read_slot(self, base - FRAME_CONTINUED_PC);
        if (kind != CALLED_WITH_VARARGS && (outcome = add_frame(self, caller, true)) != OUTCOME_OK)
            return outcome;
        base = caller.base;
    }
    return link ? OUTCOME_TOO_DEEP : OUTCOME_RUNTIME_IN_FLUX;
}

static enum outcome add_trace(struct lua_stack *self, uint64_t base, uint64_t global, site_key key)
{
    struct trace_frames inlined;
    struct lua_frame at_base;
    if (!traces_find(self->traces, global, key, &inlined))
        return snapshot_is_live(self->memory->snapshot) ? OUTCOME_RUNTIME_IN_FLUX
                                                        : OUTCOME_CODE_CHANGED;
    self->may_be_deeper = inlined.may_be_deeper || (inlined.replaces_base && !inlined.count);
    if (inlined.replaces_base) {
        g_array_append_vals(self->frames, inlined.frames, inlined.count);
        return OUTCOME_OK;
    }
    enum outcome outcome = read_frame(self, base, &at_base);
    if (outcome != OUTCOME_OK)
        return outcome;
    /* They differ for an instruction or two, after a return has lowered the base. */
    const struct lua_frame *last = inlined.count ? &inlined.frames[inlined.count - 1] : NULL;
    if (last && at_base.prototype && is_same_function(last, &at_base)) {
        g_array_append_vals(self->frames, inlined.frames, inlined.count - 1);
        at_base.position = last->position;
        at_base.is_vague = last->is_vague;
    } else if (inlined.count > 1) {
        self->may_be_deeper = true;
    }
    at_base.is_compiled = true;
    g_array_append_val(self->frames, at_base);
    return OUTCOME_OK;
}

/* A Lua function that has taken up its link is as good as gone. A builtin does that first. */
static enum outcome add_innermost(struct lua_stack *self, const struct activation *activation,
                                  uint64_t base)
{
    if (!activation->has_function)
        return OUTCOME_OK;
    enum outcome outcome = add_frame(self, (struct place){base, activation->pc}, false);
    if (activation->link && self->frames->len > 0 &&
        g_array_index(self->frames, struct lua_frame, 0).prototype)
        g_array_set_size(self->frames, 0);
    return outcome;
}

static uint64_t find_base(const struct lua_stack *self, const struct activation *activation)
{
    if (self->thread->base)
        return self->thread->base;
    switch (activation->whereabouts) {
    case BASE_GIVEN:
        return activation->base;
    case BASE_IN_THREAD:
        return self->thread->header.base;
    case BASE_OF_TRACE:
        return sampled_word(self->memory,
                            activation->global + self->vm->running_thread + RUNNING_TRACE_BASE);
    default:
        return 0;
    }
}

static enum outcome read_activation(struct lua_stack *self, const struct activation *activation,
                                    site_key key)
{
    const struct lua_thread *header = &self->thread->header;
    uint64_t base = find_base(self, activation), bottom = header->stack + FRAME_FUNCTION;
    if (base <= bottom || base > header->stack_end + STACK_RESERVE)
        return OUTCOME_RUNTIME_IN_FLUX;
    enum outcome outcome = range_holds(self->vm->code, key_address(key))
                               ? add_innermost(self, activation, base)
                               : add_trace(self, base, activation->global, key);
    uint64_t link = activation->has_link ? read_slot(self, base - FRAME_LINK) : activation->link;
    if (outcome != OUTCOME_OK || (outcome = add_callers(self, base, link)) != OUTCOME_OK)
        return outcome;
    bool is_outermost = !c_frame_word(self, activation->c_frame, luajit_c_frame.previous);
    return is_outermost && self->thread->base != bottom ? OUTCOME_RUNTIME_IN_FLUX : OUTCOME_OK;
}

enum outcome lua_stack_read(struct lua_stack *self, const struct activation *activation,
                            site_key key, size_t *number)
{
    g_array_set_size(self->frames, 0);
    self->may_be_deeper = false;
    if (activation->whereabouts == BASE_NONE)
        return OUTCOME_OK;
    self->thread =
        enter_thread(self, c_frame_word(self, activation->c_frame, luajit_c_frame.thread), *number);
    if (!self->thread)
        return OUTCOME_RUNTIME_IN_FLUX;
    if (activation->whereabouts == BASE_OF_CALLER) {
        self->thread->base = activation->base;
        return OUTCOME_OK;
    }
    /* It has yielded or returned, or an error has dropped its frames and is on its way past. */
    uint64_t c_frame = self->thread->header.c_frame & ~(uint64_t)C_FRAME_FLAGS;
    if (!self->thread->base && (!c_frame || c_frame > activation->c_frame))
        return OUTCOME_OK;
    enum outcome outcome = read_activation(self, activation, key);
    if (outcome != OUTCOME_OK && outcome != OUTCOME_TOO_DEEP) {
        g_array_set_size(self->frames, 0);
        self->may_be_deeper = false;
        *number = self->thread->first_activation;
    }
    return outcome;
}
