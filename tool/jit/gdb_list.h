/* Reads the structures of the GDB JIT interface. Any thread may, with a reader of its own. */
#pragma once

#include "jit/registry.h"
#include "process/read_ahead.h"

struct gdb_descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct gdb_entry {
    uint64_t next, previous, object, size;
};

/* For one walk. All but the process is zero at first. */
struct gdb_reader {
    struct process process;
    struct read_ahead entries, objects;
};

void gdb_reader_clear(struct gdb_reader *reader);
typedef struct gdb_reader GdbReader;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GdbReader, gdb_reader_clear)

bool gdb_read_descriptor(struct source *source, uint64_t address, struct gdb_descriptor *found);
bool gdb_read_entry(struct gdb_reader *reader, uint64_t address, struct gdb_entry *entry);

/* Returns a digest of the object. Unless `ranges` is NULL, appends those that its code has. */
uint32_t gdb_outline(struct gdb_reader *reader, const struct gdb_entry *entry, GArray *ranges);

/* NULL if the object makes no sense. */
struct code *gdb_load(const struct process *process, const struct registration *entry);
