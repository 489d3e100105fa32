#include "process/thread_ids.h"

#include "process/process.h"

enum {
    TID_BITS = 22, /* PID_MAX_LIMIT */
    INVENTED = 1 << 30,
};

struct thread_ids {
    pid_t pid;
    uint64_t inner_pid;
    GHashTable *outer; /* by inner id; ended threads stay, as their events may be yet to come */
    bool is_fresh;
};

struct thread_ids *thread_ids_new(pid_t pid, uint64_t inner_pid)
{
    struct thread_ids *ids = g_new(struct thread_ids, 1);
    *ids = (struct thread_ids){pid, inner_pid, g_hash_table_new(NULL, NULL)};
    return ids;
}

void thread_ids_free(struct thread_ids *ids)
{
    g_hash_table_unref(ids->outer);
    g_free(ids);
}

void thread_ids_may_have_changed(struct thread_ids *ids)
{
    ids->is_fresh = false;
}

static void learn_thread(struct thread_ids *ids, pid_t tid)
{
    pid_t inner = process_inner_tid(&(struct process){ids->pid, tid});
    if (inner)
        g_hash_table_insert(ids->outer, GINT_TO_POINTER(inner), GINT_TO_POINTER(tid));
}

static void learn_threads(struct thread_ids *ids)
{
    g_autoptr(GArray) tids = process_threads(ids->pid);
    for (guint i = 0; i < tids->len; i++)
        learn_thread(ids, g_array_index(tids, pid_t, i));
    ids->is_fresh = true;
}

uint64_t thread_ids_translate(struct thread_ids *ids, uint64_t inner_tid)
{
    if (inner_tid == ids->inner_pid)
        return ids->pid;
    gpointer key = GSIZE_TO_POINTER(inner_tid);
    if (!ids->is_fresh && !g_hash_table_contains(ids->outer, key))
        learn_threads(ids);
    uint64_t tid = GPOINTER_TO_SIZE(g_hash_table_lookup(ids->outer, key));
    return tid ? tid : INVENTED | (ids->pid & 0xff) << TID_BITS | inner_tid % (1 << TID_BITS);
}
