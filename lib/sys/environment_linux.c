#include "sys/environment.h"

#include <stdlib.h>

const char *usp_sys_getenv(const char *name)
{
    return secure_getenv(name);
}
