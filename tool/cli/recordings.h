/* What the verbs that read recordings share. */
#pragma once

#include "cli/verb.h"
#include "views/view.h"

/* They narrow every recording that is loaded. */
extern const Option filter_options[];

/* False, having said why, if there is no such measure. */
bool cli_parse_measure(const char *name, enum measure *parsed);

/* Whether the filters make sense. If not, says so. */
bool cli_check_filters(void);

/* The verb's one optional operand. NULL, having said why, if it or the filters are misused. */
const char *cli_recording(int count, char **operands);

/* Loads and filters a recording, and says what is amiss. NULL if it cannot be read. */
Profile *cli_load(const char *path);

/* Loads a recording and serves it. Returns the exit status. */
int cli_view(const struct view_options *options);
