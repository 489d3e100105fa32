/* Answers the unwinder's questions about an address, from the best source that knows it. */
#pragma once

#include "code/address_space.h"

/* Its context is a struct layout. */
extern const struct site_resolver code_resolver;
