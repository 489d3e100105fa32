/* Memory and files for traces. The rules of sys.h hold here too. */
#pragma once

#include <stddef.h>

/* Gives a writable mapping its pages now. Other threads may be using it meanwhile. */
void usp_sys_prefault(void *address, size_t size);

/* The same, one fault at a time, for where the kernel has no quicker way. */
void usp_sys_touch_pages(void *address, size_t size);

/*
 * Returns a descriptor for writing a new or emptied file, private to its owner if it is new.
 * Fails with -EBUSY, and leaves the file alone, while another process has it open in this way.
 */
int usp_sys_create_exclusive(const char *path);
