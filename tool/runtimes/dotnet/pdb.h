/* A portable PDB. It is read when first asked for a line, which only one thread may do. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/frame.h"

enum {
    PDB_GUID_SIZE = 16
};

struct pdb;

/* Takes the descriptor. The file gives no lines unless it is from the build that has this GUID. */
struct pdb *pdb_of_file(int fd, const uint8_t guid[PDB_GUID_SIZE]);

/* Takes what an assembly has embedded. */
struct pdb *pdb_of_embedded(GBytes *bytes);

struct pdb *pdb_ref(struct pdb *pdb);
void pdb_unref(struct pdb *pdb);

/* Sets the file and line of an offset in the IL of a method, which is given by its row. */
bool pdb_find_line(struct pdb *pdb, uint32_t method, uint32_t offset, struct source_line *line);
