/* What only Darwin's files ask of the system. The rules of sys.h hold here too. */
#pragma once

#include <stdint.h>

/* As ioctl(). */
int usp_sys_control(int fd, unsigned long request, uintptr_t argument);
