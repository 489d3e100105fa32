#include "cli/verbs.h"

extern const struct verb record_verb, report_verb, export_verb, view_verb, diff_verb, cat_verb,
    top_verb, stacks_verb, doctor_verb, probes_verb, dtrace_verb;

const struct verb *const verbs[] = {
    &record_verb, &report_verb, &export_verb, &view_verb,   &diff_verb,   &cat_verb,
    &top_verb,    &stacks_verb, &doctor_verb, &probes_verb, &dtrace_verb, NULL,
};

const struct verb *verb_named(const char *name)
{
    const struct verb *const *verb = verbs;
    while (*verb && !g_str_equal((*verb)->name, name))
        verb++;
    return *verb;
}
