#include "sys/environment.h"

#include <stdlib.h>
#include <unistd.h>

const char *usp_sys_getenv(const char *name)
{
    return issetugid() ? NULL : getenv(name);
}
