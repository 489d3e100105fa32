/* Julia's values, read from its heap. They do not move, and each says what type it has. */
#pragma once

#include "process/process.h"

/* 0 if it cannot be read. */
uint64_t julia_field(const struct process *process, uint64_t object, unsigned index);

/* Whether it is a struct of that name, such as "Method". */
bool julia_is(const struct process *process, uint64_t object, const char *type);

/* NULL if it is not one. */
char *julia_symbol(const struct process *process, uint64_t symbol);

/* Without "Main." before it. NULL if it is not one. */
char *julia_module_name(const struct process *process, uint64_t module);

/* The elements of a SimpleVector, of which it returns how many there are, up to `room`. */
size_t julia_elements(const struct process *process, uint64_t vector, uint64_t *elements,
                      size_t room);

/* A type as Julia prints it, such as "Tuple{Int64, Float64}". NULL if it is not one. */
char *julia_type(const struct process *process, uint64_t type);

/* From the type of a call's tuple, whose first element is the function: "(::Int64, ::Symbol)". */
char *julia_parameters(const struct process *process, uint64_t tuple);
