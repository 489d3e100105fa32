#include "sys/storage.h"

void usp_sys_prefault(void *address, size_t size)
{
    usp_sys_touch_pages(address, size);
}
