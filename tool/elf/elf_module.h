/* A module in ELF form: a program, a library, the vdso, or an object from a JIT. */
#pragma once

#include "code/module.h"
#include "elf/image.h"

/* Takes the image. NULL if it is not ELF. */
struct module *elf_module_new(struct elf_image image, enum frame_kind kind, const char *path);

bool module_is_elf(const struct module *module);

/* The rest are for the sampling thread, and for modules that elf_module_new() made. */

Elf *elf_module_handle(struct module *module);

/* Whether its file has been written to, and so may now describe other code. */
bool elf_module_is_overwritten(struct module *module);

/* Before any other use: takes a descriptor of the root under which its path has meaning. */
void elf_module_set_root(struct module *module, int root);

/* The address of a symbol, or 0. `name` must outlive the module. */
uint64_t elf_module_symbol(struct module *module, const char *name);

/* Appends the struct range of each function that has an unwind table or, failing that, a symbol. */
void elf_module_list_functions(struct module *module, GArray *ranges);
