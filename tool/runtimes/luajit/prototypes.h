/* The prototypes that have been seen in one process: what all closures of a function share. */
#pragma once

#include "base/cursor.h"
#include "code/sampled_memory.h"
#include "runtimes/luajit/bytecode.h"
#include "runtimes/luajit/layout.h"

#define NO_POSITION UINT32_MAX

struct prototype {
    struct range range;
    struct lua_prototype header;
    struct lua_string chunk_name;
    uint8_t *bytes;
    char *file;
    uint64_t sampled_in, present_in; /* the last walks in which it was found unchanged */

    /* For names.c. */
    char *name;
    GHashTable *native_callees;
};

struct prototypes {
    struct sampled_memory *memory;
    GTree *known;
    GPtrArray *replaced; /* during this walk */
    size_t bytes;
    uint64_t walk;
};

void prototypes_init(struct prototypes *self, struct sampled_memory *memory);
void prototypes_clear(struct prototypes *self);

/* Comes first for each snapshot. What the next three return lasts until then, and may be NULL. */
void prototypes_begin(struct prototypes *self);

/* The one whose bytecode began there at the sample. */
struct prototype *prototype_sampled(struct prototypes *self, uint64_t bytecode);

/* The one whose bytecode begins there now, and the one that has an instruction there now. */
struct prototype *prototype_present(struct prototypes *self, uint64_t bytecode);
struct prototype *prototype_around(struct prototypes *self, uint64_t pc);

struct prototype *prototype_ref(struct prototype *prototype);
void prototype_unref(struct prototype *prototype);

static inline uint64_t prototype_bytecode(const struct prototype *prototype)
{
    return prototype->range.start + sizeof prototype->header;
}

/* The number of the instruction at an address, or NO_POSITION. */
uint32_t prototype_position(const struct prototype *prototype, uint64_t pc);

struct instruction prototype_instruction(const struct prototype *prototype, uint32_t position);

/* Where an instruction may jump to, or NO_POSITION. */
uint32_t prototype_jump_target(const struct prototype *prototype, uint32_t position);

/* One of its constants, and the string that an instruction names. 0 if there is none. */
uint64_t prototype_object(const struct prototype *prototype, uint64_t number);
uint64_t prototype_string_operand(const struct prototype *prototype,
                                  struct instruction instruction);

/* 0 if it is not known. */
uint32_t prototype_line(const struct prototype *prototype, uint32_t position);

/* Its bytes from an address on. */
struct cursor prototype_part(const struct prototype *prototype, uint64_t address);

/* The start of a string's text as UTF-8, or NULL. */
char *lua_string_text(const struct process *process, uint64_t address);
