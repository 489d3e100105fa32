/* A method's code is a module, whose addresses count from its start. */
#pragma once

#include "runtimes/dotnet/lookup.h"

struct dotnet_methods {
    const struct clr *clr;
    GHashTable *assemblies; /* by the address of their Module */
};

void dotnet_methods_init(struct dotnet_methods *methods, const struct clr *clr);
void dotnet_methods_clear(struct dotnet_methods *methods);

/* Takes the parts. */
struct code *dotnet_method_read(struct dotnet_methods *methods, const struct managed_code *found);

struct module *dotnet_stub_new(const char *name);

/* For a site in one of those. False if it has no table. */
bool dotnet_method_rule(const struct code_site *site, const struct code_reader *reader,
                        struct rule *rule);
