/* Lists a program's goroutines. It has nothing to say of code, which the file's own table covers.
 */
#pragma once

#include "code/source.h"

extern const struct source_type goroutine_source;
