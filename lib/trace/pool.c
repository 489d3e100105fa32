#include "trace/pool.h"

#include <errno.h>
#include <sys/mman.h>

#include <unspool/trace.h>

#include "sys/clock.h"

/* Never freed, only reused, so that a stale pointer can always be asked for its references. */
struct slot {
    struct pool pool;
    _Atomic bool taken;
    struct slot *next;
};

_Atomic size_t usp_pool_size = 32 << 20;

static struct slot *_Atomic slots;
static struct pool *_Atomic current[SESSIONS];
static _Atomic uint32_t last_serial;

static struct slot *take_slot(void)
{
    for (struct slot *slot = slots; slot; slot = slot->next)
        if (!atomic_exchange(&slot->taken, true))
            return slot;
    void *memory;
    if (usp_sys_map_zeros(&memory, sizeof(struct slot)) != 0)
        return NULL;
    struct slot *slot = memory;
    slot->taken = true;
    slot->next = slots;
    while (!atomic_compare_exchange_weak(&slots, &slot->next, slot)) {
    }
    return slot;
}

int usp_pool_new(struct pool **created, enum session session, size_t size, int fd)
{
    /* Shared even when it is the program's own, or a fork would make every page fault again. */
    void *memory = NULL;
    int error = usp_sys_map(&memory, size, PROT_READ | PROT_WRITE,
                            MAP_SHARED | (fd < 0 ? MAP_ANON : 0), fd, 0);
    if (error)
        return error;
    struct slot *slot = take_slot();
    if (!slot) {
        usp_sys_unmap(memory, size);
        return -ENOMEM;
    }
    struct pool *pool = *created = &slot->pool;
    pool->view = pool_view_of(memory, size);
    pool->serial = ++last_serial;
    pool->session = session;
    pool->uses_counter = usp_sys_counter_is_trustworthy();
    pool->overwrites = false;
    pool->fd = -1;
    pool->writers = 0;
    pool->shape_words_used = SHAPE_FIRST;
    pool->exhausted_at = UINT64_MAX;
    pool->last_heartbeat = UINT64_MAX;

    struct pool_header *header = memory;
    header->magic = POOL_MAGIC;
    header->pid = usp_sys_pid();
    header->uses_counter = pool->uses_counter;
    header->status = POOL_OPEN;
    pool->references = 1;
    return 0;
}

void usp_pool_put(struct pool *pool)
{
    if (--pool->references > 0)
        return;
    usp_sys_unmap(pool->view.header, pool->view.size);
    ((struct slot *)pool)->taken = false;
}

const struct pool *usp_pool_peek(enum session session)
{
    return current[session];
}

struct pool *usp_pool_get(enum session session)
{
    for (struct pool *pool; (pool = current[session]);) {
        uint32_t count = pool->references;
        if (count == 0 || !atomic_compare_exchange_weak(&pool->references, &count, count + 1))
            continue;
        if (pool == current[session])
            return pool;
        usp_pool_put(pool);
    }
    return NULL;
}

/* Whoever changes a session calls this, and the last to finish leaves the gate right. */
static void update_gate(enum session session)
{
    uint32_t bit = session == SESSION_OWN ? GATE_OWN : GATE_RECORDER;
    const struct pool *pool;
    do {
        pool = current[session];
        if (pool)
            __atomic_fetch_or(&usp_trace_gate, bit, __ATOMIC_SEQ_CST);
        else
            __atomic_fetch_and(&usp_trace_gate, ~bit, __ATOMIC_SEQ_CST);
    } while (pool != current[session]);
}

bool usp_pool_publish(struct pool *pool)
{
    struct pool *none = NULL;
    pool->references++;
    bool published = atomic_compare_exchange_strong(&current[pool->session], &none, pool);
    if (!published) {
        usp_sys_close_if_file(pool->fd, pool->file);
        pool->references--;
    }
    update_gate(pool->session);
    return published;
}

static void blank(const struct pool *pool)
{
    void *memory = pool->view.header;
    usp_sys_map(&memory, pool->view.size, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
}

void usp_pool_retire(struct pool *pool)
{
    struct pool *expected = pool;
    if (!atomic_compare_exchange_strong(&current[pool->session], &expected, NULL))
        return;
    update_gate(pool->session);
    usp_sys_close_if_file(pool->fd, pool->file);
    blank(pool);
    usp_pool_put(pool);
}

void usp_pools_forget(bool unmap)
{
    for (enum session session = 0; session < SESSIONS; session++) {
        current[session] = NULL;
        update_gate(session);
    }
    for (struct slot *slot = slots; slot; slot = slot->next) {
        if (slot->pool.references == 0)
            continue;
        usp_sys_close_if_file(slot->pool.fd, slot->pool.file);
        if (unmap) {
            slot->pool.references = 1;
            usp_pool_put(&slot->pool);
        } else {
            blank(&slot->pool);
        }
    }
}
