/* Unwind rules for Go's functions, from their frame sizes. For the sampling thread. */
#pragma once

#include "code/module.h"
#include "runtimes/go/pclntab.h"

struct go_rules;

/* Both must outlive the result. */
struct go_rules *go_rules_new(const struct go_table *table, struct module *module);
void go_rules_free(struct go_rules *rules);

bool go_rules_find(struct go_rules *rules, uint64_t address, struct rule *rule);
