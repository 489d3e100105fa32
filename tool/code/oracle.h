/* Answers the unwinder's questions about an address, from the best source that knows it. */
#pragma once

#include "code/layout.h"

/* Its context is a struct layout. */
extern const struct site_oracle code_oracle;
