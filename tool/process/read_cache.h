/*
 * To describe one function, a runtime's reader follows dozens of pointers among a few pages, and a
 * system call costs more than copying a page does. So while a ReadCache is in scope, this thread's
 * process_read() fetches whole blocks, and each only once.
 *
 * It is for what does not change once it has been made. Whoever reads something to learn whether
 * it has changed must empty the cache first.
 */
#pragma once

#include "process/process.h"

typedef struct {
    bool is_outermost;
} ReadCache;

ReadCache read_cache_open(void);
void read_cache_close(ReadCache *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReadCache, read_cache_close)

#define CACHE_READS() g_auto(ReadCache) read_cache G_GNUC_UNUSED = read_cache_open()

void read_cache_empty(void);
