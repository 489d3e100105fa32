/* An assembly as a process has loaded it, from a file, a bundle or an array of bytes. */
#pragma once

#include "process/process.h"
#include "runtimes/dotnet/pdb.h"

struct assembly;

/* NULL unless its image starts there. */
struct assembly *assembly_read(const struct process *process, uint64_t image);
void assembly_free(struct assembly *assembly);

/* False once it has been unloaded, even if another has its address. */
bool assembly_is_loaded(const struct assembly *assembly, const struct process *process);

/* "Namespace.Type.Method", or NULL unless that type has that method. Each is given by its row. */
char *assembly_method_name(const struct assembly *assembly, uint32_t type, uint32_t method);

/* Or NULL. */
struct pdb *assembly_pdb(const struct assembly *assembly);
