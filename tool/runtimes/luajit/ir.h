/* What a trace's intermediate code says about the bytecode that it was made from. */
#pragma once

#include "runtimes/luajit/prototypes.h"

/* A bit for each of a trace's callees, and one for all the builtins that call nothing. */
typedef uint64_t callee_set;

enum {
    MAX_CALLEES = 63
};

#define ANY_BUILTIN ((callee_set)1 << MAX_CALLEES)

struct callee {
    struct prototype *prototype; /* NULL for pcall and xpcall */
    uint64_t function;           /* 0 if the trace serves every closure of the prototype */
    uint64_t native;
};

struct trace_ir {
    struct ir_instruction *code;
    uint32_t first, end;
    GHashTable *objects; /* the set of its constants */
    GArray *guards;
    struct callee callees[MAX_CALLEES];
    unsigned callee_count;
    callee_set callable;    /* the rest are only returned to */
    callee_set unexplained; /* no guard or upvalue leads to them, so C data may */
    bool has_cdata, has_returns, stores_functions;
    bool builtins_add, builtins_multiply; /* floating-point numbers, given one argument */
};

/* What occurs between two snapshots. */
struct ir_part {
    bool loads_slots, uses_upvalues, uses_tables, checks_functions;
    bool compares_strings, parses_numbers, converts_unsigned;
    bool counts_integer;  /* it ends by stepping a loop's counter, which is one */
    unsigned plain_calls; /* through the FFI or to the maths library: one for a builtin */
    unsigned returns;     /* to below the trace's base */
    struct prototype *returns_to;
    uint32_t returns_after;
    bool follows_return;     /* in an earlier part, */
    uint32_t returned_after; /* to the function that is at the base since */
};

/* NULL if it cannot be read, or calls too many functions. */
struct trace_ir *trace_ir_read(struct prototypes *prototypes, const struct lua_trace *header);
void trace_ir_free(struct trace_ir *self);

struct ir_part trace_ir_part(const struct trace_ir *self, uint32_t from, uint32_t to);

/* Recording an instruction makes its string a constant, as a call does its function. */
bool trace_ir_has_object(const struct trace_ir *self, uint64_t object);

/* Of the function in which it begins. */
bool trace_ir_loads_slot(const struct trace_ir *self, unsigned slot);

callee_set trace_ir_every_callee(const struct trace_ir *self);

/* The functions that it expects to load: from a field, a slot of its base, or not from a field. */
callee_set trace_ir_in_field(const struct trace_ir *self, uint64_t key);
callee_set trace_ir_in_metamethod(const struct trace_ir *self, const char *name);
callee_set trace_ir_in_slot(const struct trace_ir *self, unsigned slot);
callee_set trace_ir_outside_fields(const struct trace_ir *self);

/* What is called through one of a function's upvalues. */
callee_set trace_ir_in_upvalue(const struct trace_ir *self, const struct process *process,
                               const struct prototype *prototype, unsigned number);

/* C data, or a table with a metamethod. */
callee_set trace_ir_callable_objects(const struct trace_ir *self);
