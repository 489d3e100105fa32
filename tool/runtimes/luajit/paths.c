/*
 * Both arms of a branch are followed, since a test that was decided while recording leaves nothing
 * behind. An arm ends where it needs a string or a function that the trace does not know.
 *
 * The snapshot of a test or a loop gives the target that was NOT taken, which is where its exit
 * leads. So a path may begin at any branch that has the position as a target.
 *
 * A short loop is unrolled, perhaps with no snapshot in any round. So paths go round every loop but
 * those where the trace must end, or take a snapshot.
 */
#include "runtimes/luajit/paths.h"

enum {
    MAX_STEPS = 4096,
    MAX_CALLS = 256,
    MAX_RECURSION = 4, /* the compiler's own limit, by default */
    MAX_LOOKED_AT = 1 << 18,
    ONE_ARGUMENT = 2,

    FLOATS = CLUE_ADD | CLUE_DOUBLE | CLUE_MULTIPLY | CLUE_DIVIDE,
    HASHING = CLUE_BITS | CLUE_MASK,
};

struct finder {
    struct paths *paths;
    const struct stretch_facts *facts;
    struct callee_search search;
    GHashTable *known; /* a call and a position, to the number of its step */
    GArray *pending;   /* of such numbers */
    bool is_full;
};

static struct path_step *step_at(const struct finder *self, uint32_t number)
{
    return &g_array_index(self->paths->steps, struct path_step, number);
}

static void add_edge(struct finder *self, uint32_t from, uint32_t to)
{
    g_array_append_val(self->paths->edges, ((struct path_edge){from, to}));
}

static uint32_t add_step(struct finder *self, struct path_step step)
{
    self->is_full |= self->paths->steps->len >= MAX_STEPS;
    g_array_append_val(self->paths->steps, step);
    return self->paths->steps->len - 1;
}

/* A further part of a step's work. */
static uint32_t add_part(struct finder *self, uint32_t after, unsigned once, unsigned often)
{
    const struct path_step *whole = step_at(self, after);
    uint32_t part = add_step(self, (struct path_step){whole->call, whole->position, once, often});
    add_edge(self, after, part);
    return part;
}

/* Whether a call and its callers are the outermost of a snapshot's frames. */
static bool is_among(const struct inlined_call *call, const struct trace_frames *snapshot)
{
    if (call->depth > snapshot->count || call->replaces_base != snapshot->replaces_base)
        return false;
    for (const struct lua_frame *frame = snapshot->frames + snapshot->count - call->depth; call;
         call = call->caller, frame++)
        if (!is_same_function(&call->frame, frame) ||
            (call->caller && frame[1].prototype && frame[1].position != call->called_at))
            return false;
    return true;
}

static bool is_at(const struct inlined_call *call, uint32_t position,
                  const struct trace_frames *snapshot)
{
    return call->depth == snapshot->count && is_among(call, snapshot) &&
           (!call->frame.prototype || position == snapshot->frames->position);
}

static bool leads_to_end(const struct finder *self, const struct inlined_call *call)
{
    return call->is_below_base == (self->facts->part.returns > 0) &&
           is_among(call, &self->facts->to);
}

/* A trace stops at its own start, and at a loop that has been compiled. */
static bool is_barrier(const struct finder *self, const struct inlined_call *call,
                       uint32_t position)
{
    const struct stretch_facts *facts = self->facts;
    return !call->is_below_base && facts->barrier.count && is_at(call, position, &facts->barrier);
}

/* The last position from which a call may yet come to where the next snapshot has it. */
static uint32_t find_horizon(const struct finder *self, const struct inlined_call *call)
{
    const struct trace_frames *end = &self->facts->to, *barrier = &self->facts->barrier;
    const struct prototype *prototype = call->frame.prototype;
    if (!prototype || !leads_to_end(self, call))
        return NO_POSITION;
    uint32_t goal = end->frames[end->count - call->depth].position, horizon = goal, floor = 0;
    if (barrier->count && is_barrier(self, call, barrier->frames->position) &&
        barrier->frames->position < goal + (call->depth < end->count))
        floor = barrier->frames->position + 1;
    for (uint32_t at = goal; at < prototype->header.instruction_count; at++) {
        uint32_t target = prototype_jump_target(prototype, at);
        if (target >= floor && target <= horizon)
            horizon = at;
    }
    return horizon;
}

static uint32_t find_join(const struct finder *self, const struct inlined_call *call)
{
    const struct trace_frames *first = &self->facts->first;
    const struct ir_part *part = &self->facts->part;
    if (!call->caller && !call->replaces_base && (call->is_below_base || part->follows_return))
        return call->is_below_base ? part->returns_after : part->returned_after;
    return is_among(call, first) ? first->frames[first->count - call->depth].position : 0;
}

static const struct inlined_call *intern(struct finder *self, struct inlined_call call)
{
    GPtrArray *calls = self->paths->calls;
    call.depth = call.caller ? call.caller->depth + 1 : 1;
    call.frame.is_compiled = true;
    if (call.caller) {
        call.replaces_base = call.caller->replaces_base;
        call.is_below_base = call.caller->is_below_base;
    }
    for (guint i = 0; i < calls->len; i++) {
        const struct inlined_call *old = calls->pdata[i];
        if (old->caller == call.caller && old->called_at == call.called_at &&
            is_same_function(&old->frame, &call.frame) &&
            old->has_arguments == call.has_arguments && old->replaces_base == call.replaces_base &&
            old->is_below_base == call.is_below_base)
            return old;
    }
    call.joined_at = find_join(self, &call);
    call.horizon = find_horizon(self, &call);
    self->is_full |= calls->len >= MAX_CALLS;
    g_ptr_array_add(calls, g_memdup2(&call, sizeof call));
    return calls->pdata[calls->len - 1];
}

static void go_to(struct finder *self, uint32_t from, const struct inlined_call *call,
                  uint32_t position)
{
    const struct prototype *prototype = call->frame.prototype;
    if (prototype && position >= prototype->header.instruction_count)
        return;
    if (leads_to_end(self, call) && is_at(call, position, &self->facts->to))
        add_edge(self, from, LAST_STEP);
    if (position > call->horizon || (from != FIRST_STEP && is_barrier(self, call, position)))
        return;
    guint number = 0;
    g_ptr_array_find(self->paths->calls, call, &number);
    void *key = GSIZE_TO_POINTER((uint64_t)number << 32 | position);
    uint32_t step = GPOINTER_TO_UINT(g_hash_table_lookup(self->known, key));
    if (!step) {
        step = add_step(self, (struct path_step){call, position});
        g_hash_table_insert(self->known, key, GUINT_TO_POINTER(step));
        g_array_append_val(self->pending, step);
    }
    add_edge(self, from, step);
}

struct successors {
    uint32_t next, target; /* either may be NO_POSITION */
};

static struct successors successors_of(const struct prototype *prototype, uint32_t position)
{
    struct instruction instruction = prototype_instruction(prototype, position);
    if (position > 0 && is_test(instruction))
        return (struct successors){position + 2, prototype_jump_target(prototype, position + 1)};
    bool only_jumps =
        instruction.op == OP_JUMP || instruction.op == OP_CLOSE || instruction.op == OP_IS_NEXT;
    return (struct successors){only_jumps ? NO_POSITION : position + 1,
                               prototype_jump_target(prototype, position)};
}

/* The first instruction of a compiled loop or function hides the one that was there. */
static struct instruction original(const struct prototype *prototype, uint32_t position)
{
    struct instruction found = prototype_instruction(prototype, position);
    struct instruction next = prototype_instruction(prototype, position + 1);
    if (position == 0)
        return (struct instruction){OP_LOOP};
    if (found.op == OP_LOOP + COMPILED && next.op >= OP_ITERATE_AGAIN && next.op < OP_LOOP)
        return (struct instruction){OP_NEXT, next.a};
    return found;
}

/* Another loop could start it anew, from a constant. */
static bool is_nested(const struct prototype *prototype, uint32_t body, uint32_t end)
{
    for (uint32_t at = end + 1; at < prototype->header.instruction_count; at++)
        if (prototype_jump_target(prototype, at) < body)
            return true;
    return false;
}

/* A loop around the trace's start has a snapshot in each round, unless its counter is constant. */
static bool has_snapshot_in_each_round(const struct finder *self, const struct inlined_call *call,
                                       uint32_t body, uint32_t position)
{
    const struct prototype *prototype = call->frame.prototype;
    struct instruction loop = prototype_instruction(prototype, position);
    if (!is_for_again(loop) || call->caller)
        return false;
    bool is_around = body <= call->joined_at && call->joined_at <= position;
    if (loop.op == OP_FOR_AGAIN + COMPILED)
        return is_around || call->is_below_base;
    return is_around && !call->is_below_base && !self->facts->part.follows_return &&
           trace_ir_loads_slot(self->facts->ir, loop.a) && !is_nested(prototype, body, position);
}

/* A side trace ends if it comes round to the loop that it has left. */
static bool is_root(const struct finder *self, struct instruction loop)
{
    return (loop.op == OP_FOR_AGAIN + COMPILED || loop.op == OP_ITERATE_AGAIN + COMPILED ||
            loop.op == OP_LOOP + COMPILED) &&
           operand_d(loop) == self->facts->root;
}

static void go_on(struct finder *self, uint32_t from, const struct inlined_call *call,
                  uint32_t position)
{
    struct successors next = successors_of(call->frame.prototype, position);
    struct instruction instruction = original(call->frame.prototype, position);
    bool is_head = instruction.op == OP_LOOP + COMPILED;
    uint32_t again = is_head ? next.next : next.target;
    if (!is_head)
        go_to(self, from, call, next.next);
    if (!is_root(self, instruction) && !has_snapshot_in_each_round(self, call, again, position))
        go_to(self, from, call, again);
    else if (leads_to_end(self, call) && is_at(call, again, &self->facts->to))
        add_edge(self, from, LAST_STEP);
}

static void leave(struct finder *self, uint32_t from, const struct inlined_call *call)
{
    const struct ir_part *part = &self->facts->part;
    while (call->caller && !call->caller->frame.prototype)
        call = call->caller;
    if (call->caller) {
        /* The rest of a concatenation comes after its metamethod. */
        if (prototype_instruction(call->caller->frame.prototype, call->called_at).op ==
            OP_CONCATENATE)
            go_to(self, from, call->caller, call->called_at);
        go_on(self, from, call->caller, call->called_at);
    } else if (part->returns_to && !call->is_below_base) {
        struct inlined_call below = {.frame = {part->returns_to}, .is_below_base = true};
        go_to(self, add_part(self, from, 0, 0), intern(self, below), part->returns_after + 1);
    }
}

/* Of a function, in calls that neither snapshot has. */
static unsigned count_recursion(const struct finder *self, const struct inlined_call *call,
                                const struct lua_frame *function, bool counts_all)
{
    unsigned count = 0;
    for (; call; call = call->caller)
        count += is_same_function(&call->frame, function) &&
                 (counts_all || !(is_among(call, &self->facts->from) || leads_to_end(self, call)));
    return count;
}

/* The next snapshot's own frames are proof that they are entered, whatever else is known. */
static void enter_towards_end(struct finder *self, uint32_t from, struct inlined_call place)
{
    const struct trace_frames *end = &self->facts->to;
    size_t depth = place.caller ? place.caller->depth : 0;
    if (depth >= end->count)
        return;
    if (place.caller ? !leads_to_end(self, place.caller) ||
                           (place.caller->frame.prototype &&
                            end->frames[end->count - depth].position != place.called_at)
                     : !end->replaces_base)
        return;
    place.frame = end->frames[end->count - depth - 1];
    const struct inlined_call *call = intern(self, place);
    if (!call->frame.prototype && call->depth < end->count)
        enter_towards_end(self, from, (struct inlined_call){call});
    else
        go_to(self, from, call, 0);
}

/* `passed` are what a pcall among them may call. */
static void enter(struct finder *self, uint32_t from, struct inlined_call place, callee_set callees,
                  callee_set passed)
{
    const struct trace_ir *ir = self->facts->ir;
    const struct inlined_call *caller = step_at(self, from)->call;
    struct instruction made =
        prototype_instruction(caller->frame.prototype, step_at(self, from)->position);
    /* A function is not taken to call itself on a mere guess. */
    callee_set guessed =
        callees == trace_ir_every_callee(ir) || metamethod_of(made.op) ? callees : ir->unexplained;
    for (unsigned i = 0; i < ir->callee_count && !self->is_full; i++) {
        const struct callee *callee = &ir->callees[i];
        place.frame = (struct lua_frame){callee->prototype, .function = callee->function,
                                         .native = callee->native};
        bool is_guess = callee->prototype && (guessed >> i & 1);
        if (!(callees >> i & 1) ||
            count_recursion(self, caller, &place.frame, is_guess) >= (is_guess ? 1 : MAX_RECURSION))
            continue;
        if (callee->prototype) {
            go_to(self, from, intern(self, place), 0);
        } else if (passed) {
            struct inlined_call protection = place;
            protection.has_arguments = false;
            const struct inlined_call *call = intern(self, protection);
            enter(self, from, (struct inlined_call){call}, passed, 0);
            if (passed & ANY_BUILTIN)
                go_to(self, from, call, 0);
        }
    }
}

static uint32_t add_builtin(struct finder *self, uint32_t after, bool has_one_argument)
{
    const struct trace_ir *ir = self->facts->ir;
    unsigned often = HASHING | CLUE_CALL | (ir->builtins_add ? CLUE_ADD : 0) |
                     (ir->builtins_multiply ? FLOATS : 0) |
                     (has_one_argument ? 0 : FLOATS | CLUE_KEY);
    return add_part(self, after, CLUE_ROUND | CLUE_ROOT | CLUE_PLAIN_CALL, often);
}

static void follow_call(struct finder *self, uint32_t number, struct instruction instruction)
{
    const struct inlined_call *call = step_at(self, number)->call;
    uint32_t position = step_at(self, number)->position;
    callee_set callees = callees_of(&self->search, call, position);
    bool is_direct = is_call(instruction) || is_tail_call(instruction);
    struct inlined_call place = {call, position};
    if (is_tail_call(instruction))
        place = (struct inlined_call){call->caller, call->called_at, .replaces_base = true,
                                      .is_below_base = call->is_below_base};
    enter_towards_end(self, number, place);
    /* A metamethod of the object that is called has the object before its arguments. */
    place.has_arguments = is_call(instruction) && !(callees & ANY_BUILTIN);
    enter(self, number, place, callees,
          is_direct && (callees & ~ANY_BUILTIN)
              ? callees_in_slot(&self->search, call, position, instruction.a + FIRST_ARGUMENT)
              : 0);
    if (!(callees & ANY_BUILTIN))
        return;
    bool has_one = (instruction.op == OP_CALL || instruction.op == OP_TAIL_CALL) &&
                   instruction.c == ONE_ARGUMENT;
    uint32_t builtin = add_builtin(self, number, has_one || !is_direct);
    if (is_tail_call(instruction))
        leave(self, builtin, call);
    else
        go_on(self, builtin, call, position);
}

/* Returns the last part. Multiplying by two adds, and dividing by a power of two multiplies. */
static uint32_t describe_arithmetic(struct finder *self, uint32_t number, unsigned op)
{
    enum {
        ADD,
        SUBTRACT,
        MULTIPLY,
        DIVIDE,
        MODULO,
        OPERATORS
    };
    const unsigned adds = CLUE_ADD | CLUE_DOUBLE, multiplies = CLUE_MULTIPLY | CLUE_DOUBLE;
    struct path_step *step = step_at(self, number);
    unsigned operator=(op - OP_ARITHMETIC) % OPERATORS;
    step->once = operator<= SUBTRACT ? adds : multiplies |(operator>= DIVIDE ? CLUE_DIVIDE : 0);
    if (operator!= MODULO)
        return number;
    uint32_t rounding = add_part(self, number, CLUE_ROUND, CLUE_CALL | HASHING);
    return add_part(self, add_part(self, rounding, multiplies, 0), adds, 0);
}

static bool is_silent(const struct finder *self, const struct path_step *step, unsigned op)
{
    const struct ir_part *part = &self->facts->part;
    if (part->loads_slots &&
        (step->call->is_below_base || is_among(step->call, &self->facts->first)))
        return false;
    if (op == OP_GET_UPVALUE)
        return !part->uses_upvalues && !part->checks_functions;
    if (op >= OP_GET_GLOBAL && op < OP_CALL_MANY)
        return !part->uses_tables;
    if (op >= OP_CALL_MANY && op < OP_NEXT)
        return !part->checks_functions && !part->uses_tables;
    return (op >= OP_TEST_AND_COPY && op < OP_CHECK_TYPE) || (op >= OP_MOVE && op < OP_NEGATE) ||
           (op >= OP_STRING && op <= OP_NILS) || (op >= OP_RETURN_MANY && op < OP_FOR) ||
           (op >= OP_ITERATE_AGAIN && op <= OP_JUMP);
}

/* Says what code an instruction may leave, and returns its last part. */
static uint32_t describe(struct finder *self, uint32_t number, struct instruction instruction)
{
    const struct stretch_facts *facts = self->facts;
    struct path_step *step = step_at(self, number);
    unsigned op = instruction.op;
    step->is_silent = is_silent(self, step, op);
    if (facts->ir->has_cdata && (metamethod_of(op) || (op >= OP_EQUAL && op < OP_TEST_AND_COPY)))
        step->often = HASHING | CLUE_CALL;
    if (facts->part.parses_numbers || (facts->part.compares_strings && op < OP_EQUAL))
        step->often |= CLUE_CALL;
    if (op >= OP_ARITHMETIC && op < OP_POWER)
        return describe_arithmetic(self, number, op);
    if (op == OP_POWER) {
        step->once = CLUE_ROOT | CLUE_PLAIN_CALL;
        step->often |= FLOATS | CLUE_CALL;
    } else if (is_for_again(instruction)) {
        step->once = facts->part.counts_integer ? CLUE_COUNT : CLUE_ADD | CLUE_DOUBLE;
    } else if (op >= OP_GET_GLOBAL && op < OP_CALL_MANY) {
        step->key = prototype_string_operand(step->call->frame.prototype, instruction);
        bool is_store = op == OP_SET_GLOBAL || op >= OP_SET;
        step->often |= CLUE_KEY | (step->key ? CLUE_MASK : HASHING) | (is_store ? CLUE_CALL : 0);
    } else if (op == OP_VARARGS) {
        step->often |= HASHING;
    } else if (op > OP_JUMP) {
        step->often |= HASHING | CLUE_ADD | CLUE_CALL;
    } else if (op == OP_LENGTH || op == OP_CONCATENATE || op == OP_IS_NEXT ||
               (op > OP_CLOSE && op < OP_GET_GLOBAL)) {
        step->often |= CLUE_CALL;
    } else if (op > OP_GET_UPVALUE && op <= OP_CLOSE) {
        step->often |= CLUE_CALL | CLUE_COLLECT;
    }
    return number;
}

static void follow(struct finder *self, uint32_t number)
{
    const struct inlined_call *call = step_at(self, number)->call;
    const struct prototype *prototype = call->frame.prototype;
    uint32_t position = step_at(self, number)->position;
    if (!prototype) {
        enter_towards_end(self, number, (struct inlined_call){call});
        leave(self, add_builtin(self, number, false), call);
        return;
    }
    struct instruction instruction = original(prototype, position);
    uint64_t string = prototype_string_operand(prototype, instruction);
    if (string && !trace_ir_has_object(self->facts->ir, string))
        return;
    uint32_t last = describe(self, number, instruction);
    bool only_calls = instruction.op >= OP_CALL_MANY && instruction.op <= OP_NEXT;
    if (only_calls || metamethod_of(instruction.op))
        follow_call(self, number, instruction);
    if (is_return(instruction) || instruction.op == OP_LOOP + COMPILED) /* which may hide one */
        leave(self, number, call);
    if (!only_calls && !is_return(instruction))
        go_on(self, last, call, position);
}

static void begin(struct finder *self)
{
    const struct stretch_facts *facts = self->facts;
    const struct inlined_call *call = NULL;
    for (size_t i = facts->from.count; i-- > 0;) {
        const struct lua_frame *frame = &facts->from.frames[i];
        call = intern(
            self, (struct inlined_call){call, call && frame[1].prototype ? frame[1].position : 0,
                                        *frame, .replaces_base = facts->from.replaces_base});
    }
    const struct prototype *prototype = call->frame.prototype;
    uint32_t position = prototype ? facts->from.frames->position : 0;
    /* A side trace first makes the objects whose allocation its parent has put off. */
    add_step(self, (struct path_step){call, position, .is_silent = !facts->is_first,
                                      .often = CLUE_COLLECT |
                                               (facts->is_first && facts->root ? CLUE_CALL : 0)});
    add_step(self, (struct path_step){call, position, .is_silent = true});
    go_to(self, FIRST_STEP, call, position);
    for (uint32_t at = 1; prototype && !facts->is_first && !self->is_full &&
                          at < prototype->header.instruction_count;
         at++) {
        struct successors both = successors_of(prototype, at);
        if (both.next == NO_POSITION || both.target == NO_POSITION ||
            (both.next != position && both.target != position))
            continue;
        uint32_t branch = add_step(
            self,
            (struct path_step){call, at, .often = facts->part.compares_strings ? CLUE_CALL : 0});
        add_edge(self, FIRST_STEP, branch);
        go_to(self, branch, call, both.next == position ? both.target : both.next);
        /* A comparison has its snapshot before its metamethod, too. */
        if (is_test(prototype_instruction(prototype, at)))
            follow_call(self, branch, prototype_instruction(prototype, at));
    }
}

bool paths_find(struct paths *paths, const struct stretch_facts *facts)
{
    *paths = (struct paths){g_ptr_array_new_with_free_func(g_free),
                            g_array_new(FALSE, FALSE, sizeof(struct path_step)),
                            g_array_new(FALSE, FALSE, sizeof(struct path_edge))};
    if (!facts->ir || !facts->first.count || !facts->from.count || !facts->to.count ||
        facts->part.returns > 1)
        return false;
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct callee_search search = {facts->ir, facts->process, MAX_LOOKED_AT};
    struct finder self = {paths, facts, search, known, pending};
    begin(&self);
    for (guint i = 0; i < pending->len && !self.is_full; i++)
        follow(&self, g_array_index(pending, uint32_t, i));
    return !self.is_full;
}

void paths_clear(struct paths *paths)
{
    g_ptr_array_unref(paths->calls);
    g_array_unref(paths->steps);
    g_array_unref(paths->edges);
}
