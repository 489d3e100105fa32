/* The mangled names of C++, Rust and D, read by libiberty, whatever their length. */
#pragma once

/* The name without its parameters, or NULL if the symbol is none of those. */
char *mangling_name(const char *symbol);

/* What tells a C++ overload from the others, such as "(int) const"; or NULL. */
char *mangling_parameters(const char *symbol);
