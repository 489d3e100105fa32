#include "trace/emitter.h"

#include "fxt/text.h"
#include "sys/compiler.h"
#include "trace/recorder.h"

USP_THREAD_LOCAL struct emitter usp_emitter;

static pthread_key_t exit_hook;
static _Atomic bool has_exit_hook;

static void leave_pools(USP_UNUSED void *unused)
{
    usp_emitter.hooked = false;
    for (uint32_t level = 0; level < LEVELS; level++) {
        set_level(level + 1);
        for (enum session session = 0; session < SESSIONS; session++)
            usp_lane_leave(&usp_emitter.lanes[level][session]);
    }
    set_level(0);
}

void usp_emitter_load(void)
{
    has_exit_hook = pthread_key_create(&exit_hook, leave_pools) == 0;
}

void usp_emitter_unload(void)
{
    if (atomic_exchange(&has_exit_hook, false))
        pthread_key_delete(exit_hook);
}

void usp_emitter_after_fork(void)
{
    /* A handler that forked will return into an event that is half written. */
    bool is_idle = usp_emitter.level == 0;
    if (is_idle)
        memset(usp_emitter.lanes, 0, sizeof usp_emitter.lanes);
    usp_pools_forget(is_idle);
}

bool usp_emitter_follow(struct lane *lane, enum session session)
{
    if (lane->pool != usp_pool_peek(session)) {
        usp_lane_leave(lane);
        lane->pool = usp_pool_get(session);
        if (!usp_emitter.hooked && has_exit_hook)
            usp_emitter.hooked = usp_sys_at_thread_exit(exit_hook, leave_pools);
    }
    if (!lane->pool || pool_is_open(lane->pool))
        return lane->pool;
    if (session == SESSION_RECORDER)
        usp_pool_retire(lane->pool);
    usp_lane_leave(lane);
    return false;
}

void usp_emitter_let_go(void)
{
    if (usp_emitter.level > 0)
        return;
    set_level(1);
    for (enum session session = 0; session < SESSIONS; session++)
        usp_emitter_follow(&usp_emitter.lanes[0][session], session);
    set_level(0);
}

uint32_t usp_emitter_find_recorder(void)
{
    if (gate() & GATE_ASKED)
        usp_recorder_answer();
    struct pool *pool = usp_pool_get(SESSION_RECORDER);
    if (!pool)
        return 0;
    if (pool->view.header->status == POOL_OPEN)
        usp_await_adoption(pool);
    uint32_t serial = pool_is_open(pool) ? pool->serial : 0;
    if (!serial)
        usp_pool_retire(pool);
    usp_pool_put(pool);
    usp_emitter_let_go();
    return serial;
}

/* A recorder knows the system's names for threads better than we do. */
void usp_emitter_introduce(struct lane *lane)
{
    char system_name[THREAD_NAME_SIZE] = "";
    if (!usp_emitter.name[0] && lane->pool->session == SESSION_OWN)
        usp_sys_thread_name(system_name, sizeof system_name);
    usp_lane_name_thread(lane, usp_emitter.name[0] ? usp_emitter.name : system_name);
}

void usp_trace_name_thread(const char *name)
{
    usp_fxt_string text = usp_fxt_text(name);
    memset(usp_emitter.name, 0, sizeof usp_emitter.name);
    fxt_copy_text(usp_emitter.name, text.bytes, text.size, sizeof usp_emitter.name - 1);
    if (usp_emitter.level > 0)
        return;
    set_level(1);
    for (enum session session = 0; session < SESSIONS; session++)
        usp_lane_name_thread(&usp_emitter.lanes[0][session], usp_emitter.name);
    set_level(0);
}
