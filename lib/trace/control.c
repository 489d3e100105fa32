/*
 * Starting and stopping, by call, by environment variable, and at fork and exit.
 *
 * The gate is defined here so that a static link which uses any event also gets the constructor.
 */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <unspool/trace.h>

#include "sys/environment.h"
#include "sys/lock.h"
#include "sys/manners.h"
#include "sys/storage.h"
#include "trace/categories.h"
#include "trace/emitter.h"
#include "trace/flight.h"
#include "trace/handshake.h"
#include "trace/recorder.h"
#include "trace/stream.h"

uint32_t usp_trace_gate;

/* The program's own trace. Lock order: `control`, then `dumping`. */
static struct own_trace {
    struct usp_lock control, dumping;
    struct pool *pool;
    struct stream *stream; /* NULL for a flight recorder */
} own;

static int start_locked(size_t size, const char *path)
{
    struct pool *pool;
    int error = own.pool ? -EALREADY : usp_pool_new(&pool, SESSION_OWN, size, -1);
    if (error)
        return error;
    usp_sys_prefault(pool->view.header, size);
    if (path) {
        error = usp_stream_start(&own.stream, pool, path);
    } else {
        /* With no reader, nobody would keep the counter aligned with the clock. */
        pool->uses_counter = false;
        pool->overwrites = true;
    }
    if (error) {
        usp_pool_put(pool);
        return error;
    }
    own.pool = pool;
    usp_pool_publish(pool);
    return 0;
}

static int start(size_t size, const char *path)
{
    USP_KEEP_ERRNO;
    usp_lock_take(&own.control);
    int error = start_locked(size, path);
    usp_lock_release(&own.control);
    return error;
}

int usp_trace_start(const char *path)
{
    return path ? start(usp_pool_size, path) : -EINVAL;
}

int usp_trace_start_flight(size_t size)
{
    return size > 0 && size <= POOL_MAX_SIZE ? start(usp_flight_pool_size(size), NULL) : -EINVAL;
}

int usp_trace_dump(const char *path)
{
    if (!usp_lock_try(&own.dumping))
        return -EBUSY;
    struct pool *pool = usp_pool_get(SESSION_OWN);
    int error = pool && pool->overwrites ? usp_flight_dump(pool, path) : -ESRCH;
    if (pool)
        usp_pool_put(pool);
    usp_lock_release(&own.dumping);
    return error;
}

static int stop_locked(void)
{
    if (!own.pool)
        return 0;
    struct stream *stream = own.stream;
    own.stream = NULL;
    int error = stream ? usp_stream_stop(stream) : 0;
    usp_lock_take(&own.dumping);
    usp_pool_retire(own.pool);
    usp_lock_release(&own.dumping);
    usp_pool_put(own.pool);
    own.pool = NULL;
    usp_emitter_let_go();
    return error;
}

int usp_trace_stop(void)
{
    USP_KEEP_ERRNO;
    usp_lock_take(&own.control);
    int error = stop_locked();
    usp_lock_release(&own.control);
    return error;
}

int usp_trace_set_buffer_size(size_t size)
{
    if (size < POOL_MIN_SIZE || size > POOL_MAX_SIZE)
        return -EINVAL;
    usp_pool_size = size;
    return 0;
}

/* The parent's trace is the parent's alone. Only a recorder follows into the child. */
static void after_fork_in_child(void)
{
    if (own.stream)
        usp_stream_disown(own.stream);
    own = (struct own_trace){0};
    usp_recorder_after_fork();
    usp_emitter_after_fork();
}

static void start_from_pattern(const char *pattern)
{
    char path[PATH_MAX];
    const char *mark = strstr(pattern, "%p");
    if (!mark)
        usp_trace_start(pattern);
    else if (snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - pattern), pattern,
                      (int)usp_sys_pid(), mark + 2) < (int)sizeof path)
        usp_trace_start(path);
}

/* The priority puts these before and after a static program's own, which may emit events. */
__attribute__((constructor(101))) static void load(void)
{
    USP_KEEP_ERRNO;
    usp_emitter_load();
    pthread_atfork(NULL, NULL, after_fork_in_child);

    const char *megabytes = usp_sys_getenv("UNSPOOL_BUFFER_MB");
    const char *categories = usp_sys_getenv("UNSPOOL_CATEGORIES");
    const char *path = usp_sys_getenv("UNSPOOL_TRACE");
    if (megabytes && strtoul(megabytes, NULL, 10) <= POOL_MAX_SIZE >> 20)
        usp_trace_set_buffer_size(strtoul(megabytes, NULL, 10) << 20);
    if (categories)
        usp_categories_apply(categories);
    if (path)
        start_from_pattern(path);
    usp_recorder_load(usp_sys_getenv(RECORDER_VARIABLE));
}

__attribute__((destructor(101))) static void unload(void)
{
    /* exit() may come from a signal handler that interrupted the lock's holder. */
    if (usp_lock_try(&own.control)) {
        if (own.stream)
            stop_locked();
        usp_lock_release(&own.control);
    }
    usp_emitter_unload();
}
