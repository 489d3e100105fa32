/* The ELF objects in which JITs describe their code. */
#pragma once

#include <elf.h>

#include "code/module.h"

/*
 * Makes a module whose addresses are the process's own, and appends the struct range of its code.
 * Takes `bytes`, a block from g_malloc(). NULL if they are not a sound object.
 */
struct module *jit_object_load(void *bytes, size_t size, GArray *ranges);

/* Appends the struct range of each code section that has an address, with no other work. */
void jit_object_list_code(const Elf64_Shdr *sections, size_t count, GArray *ranges);

/* For an object that does not say where its code is: gives one section its address. */
bool jit_object_place_section(void *bytes, size_t size, uint64_t index, struct range place);
