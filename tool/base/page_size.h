/* The unit in which this kernel maps memory. */
#pragma once

#include <stddef.h>
#include <unistd.h>

static inline size_t page_size(void)
{
    return (size_t)getpagesize();
}
