#include "capture/malloc/guest.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "process/inbox.h"
#include "process/liveness.h"
#include "process/thread_ids.h"
#include "trace/layout.h"

#define MAX_BYTES (UINT64_C(1) << 52)

enum {
    MAX_GUESTS = 2048,  /* our threads count against the same limits as the program's */
    MAX_THREADS = 4096, /* that are remembered */
    KEPT_STACKS = 2048,
    MAX_STACK_BYTES = 16 << 20,
};

struct guest {
    struct host *host;
    pid_t pid;
    int fd;
    struct channel *channel;
    bool is_dismissed, has_left, is_plain;
    int64_t clock_lead;
    uint64_t tail;
    struct thread_ids *thread_ids; /* NULL in the recorder's own namespace */
    GHashTable *threads;           /* the tids that have been named */
    GHashTable *blocks;            /* the program's number for a block to the recording's */
    uint64_t first_stack, last_stack, stack_bytes;
    struct stack *stacks[KEPT_STACKS];
};

static pid_t translate(struct guest *guest, uint32_t tid)
{
    return (pid_t)(guest->thread_ids ? thread_ids_translate(guest->thread_ids, tid) : tid);
}

/* A program must not have us read another's memory. */
static bool has_thread(const struct guest *guest, pid_t tid)
{
    return tgkill(guest->pid, tid, 0) == 0 || errno == EPERM;
}

/* An engine that looks in /proc now and then misses threads that live briefly. */
static void name_thread(struct guest *guest, struct process thread)
{
    if (g_hash_table_size(guest->threads) >= MAX_THREADS ||
        !g_hash_table_add(guest->threads, GINT_TO_POINTER(thread.tid)))
        return;
    g_autofree char *name = process_thread_name(&thread);
    if (name)
        guest->host->sink->thread_named(guest->host->sink, thread, name);
}

static void forget_first_stack(struct guest *guest)
{
    struct stack **place = &guest->stacks[guest->first_stack++ % KEPT_STACKS];
    guest->stack_bytes -= stack_size(*place);
    stack_replace(place, NULL);
}

/* Takes the reference. */
static uint64_t number_stack(struct guest *guest, struct stack *stack)
{
    uint64_t number = ++guest->last_stack;
    while (
        number - guest->first_stack >= KEPT_STACKS ||
        (guest->stack_bytes > MAX_STACK_BYTES && number - guest->first_stack > CHANNEL_QUESTIONS))
        forget_first_stack(guest);
    guest->stacks[number % KEPT_STACKS] = stack;
    guest->stack_bytes += stack_size(stack);
    /* Once they begin to go, the older half serves only events that are on their way. */
    if (guest->first_stack > 1 || number > KEPT_STACKS / 2)
        guest->channel->first_stack = (guest->first_stack + number) / 2;
    return number;
}

static void release(struct guest *guest, uint32_t block, uint64_t time)
{
    void *number;
    if (g_hash_table_steal_extended(guest->blocks, GUINT_TO_POINTER(block), NULL, &number))
        guest->host->sink->released(guest->host->sink, time, GPOINTER_TO_SIZE(number));
}

static void take_event(struct guest *guest, const struct channel_event *event, uint64_t now)
{
    uint64_t time = MIN(event->time - guest->clock_lead, now);
    release(guest, event->block, time);
    if (event->entry >= ENTRY_COUNT || event->bytes == 0 || event->bytes > MAX_BYTES)
        return;
    struct host *host = guest->host;
    uint64_t block = event->block && event->block <= MAX_BLOCKS ? ++host->last_block : 0;
    if (block)
        g_hash_table_insert(guest->blocks, GUINT_TO_POINTER(event->block), GSIZE_TO_POINTER(block));
    g_autoptr(Stack) stack = event->stack >= guest->first_stack && event->stack <= guest->last_stack
                                 ? stack_ref(guest->stacks[event->stack % KEPT_STACKS])
                                 : walker_unknown_stack(event->entry);
    struct process thread = {guest->pid, translate(guest, event->tid)};
    name_thread(guest, thread);
    host->sink->allocated(host->sink, &(struct allocation){time, thread, stack, event->bytes,
                                                           MIN(event->size, MAX_BYTES), block,
                                                           (char *)entry_type(event->entry)});
}

/* A thread may have been killed between taking a place and filling it. */
static void read_ring(struct guest *guest, bool skips_gaps)
{
    struct channel *channel = guest->channel;
    uint64_t count = MIN(channel->head - guest->tail, CHANNEL_EVENTS), now = clock_now();
    if (guest->thread_ids)
        thread_ids_may_have_changed(guest->thread_ids);
    for (; count > 0; count--, guest->tail++) {
        size_t place = guest->tail % CHANNEL_EVENTS;
        if (channel->ring[place].end == guest->tail + 1) {
            struct channel_event event = channel->ring[place].event;
            atomic_signal_fence(memory_order_seq_cst); /* what is checked is the copy */
            take_event(guest, &event, now);
        } else if (!skips_gaps) {
            break;
        }
    }
    channel->tail = guest->tail;
    channel->is_late = false;
}

void guest_drain(struct guest *guest)
{
    struct channel *channel = guest->channel;
    struct host *host = guest->host;
    read_ring(guest, guest->is_dismissed);
    if (channel->lost)
        host->sink->lost(host->sink, LOST_ALLOCATIONS, atomic_exchange(&channel->lost, 0));
    for (enum omission omission = OMITS_SILENTLY + 1; omission < OMISSION_COUNT; omission++)
        if (!host->omitted[omission] && channel->omissions[omission].is_set)
            host->omitted[omission] =
                g_strndup(channel->omissions[omission].name, OMITTED_NAME_SIZE);
}

static void unwind(struct guest *guest, struct question *question, uint32_t tid)
{
    struct host *host = guest->host;
    struct process thread = {guest->pid, translate(guest, tid)};
    uint32_t entry = *(volatile uint32_t *)&question->entry;
    question->stack = question->witnesses.count = 0;
    if (entry >= ENTRY_COUNT || !has_thread(guest, thread.tid))
        return;
    name_thread(guest, thread);
    uint64_t start = clock_now();
    question->stack = number_stack(guest, walker_unwind(&host->walker, host->sink, thread, entry,
                                                        question->position, &guest->is_plain));
    question->nanoseconds = clock_now() - start;
    const struct witnesses *witnesses = &host->walker.witnesses;
    memcpy(&question->witnesses, witnesses,
           offsetof(struct witnesses, addresses[witnesses->count]));
}

static void futex(_Atomic uint32_t *word, int operation, uint32_t value)
{
    /* Not for ever, since the program could take back the ring with which we dismiss it. */
    syscall(SYS_futex, word, operation, value, &(struct timespec){.tv_sec = 2});
}

static void answer(struct guest *guest, struct question *question)
{
    if (!atomic_compare_exchange_strong(&question->state, &(uint32_t){QUESTION_ASKED},
                                        QUESTION_TAKEN))
        return;
    uint32_t tid = question->tid;
    /* First, before the stacks that it has numbers of are forgotten. */
    read_ring(guest, false);
    if (tid)
        unwind(guest, question, tid);
    if (atomic_compare_exchange_strong(&question->state, &(uint32_t){QUESTION_TAKEN},
                                       QUESTION_ANSWERED))
        futex(&question->state, FUTEX_WAKE, 1);
    else
        question->state = QUESTION_FREE;
}

static void free_guest(struct guest *guest)
{
    while (guest->first_stack <= guest->last_stack)
        forget_first_stack(guest);
    g_clear_pointer(&guest->thread_ids, thread_ids_free);
    g_hash_table_unref(guest->threads);
    g_hash_table_unref(guest->blocks);
    if (guest->channel)
        liveness_unmap(guest->channel, sizeof *guest->channel);
    close(guest->fd);
    g_free(guest);
}

static void *serve(void *context)
{
    struct guest *guest = context;
    struct channel *channel = guest->channel;
    struct host *host = guest->host;
    thread_be_prompt();
    liveness_take(channel, &channel->status);
    for (;;) {
        uint32_t bell = channel->bell;
        host_lock(host);
        if (guest->is_dismissed)
            break;
        for (uint64_t asked = atomic_exchange(&channel->asked, 0); asked; asked &= asked - 1)
            answer(guest, &channel->questions[__builtin_ctzll(asked)]);
        g_mutex_unlock(&host->lock);
        futex(&channel->bell, FUTEX_WAIT, bell);
    }
    free_guest(guest);
    host->threads--;
    g_cond_signal(&host->thread_has_ended);
    g_mutex_unlock(&host->lock);
    return NULL;
}

static bool open_channel(struct guest *guest, int fd)
{
    struct stat file;
    if ((guest->fd = inbox_reopen_memory(fd, &file)) < 0)
        return false;
    errno = EINVAL;
    if (file.st_size != sizeof(struct channel) ||
        !(guest->channel = liveness_map(guest->fd, sizeof(struct channel))) ||
        guest->channel->secret != guest->host->secret)
        return false;
    errno = EPROTO;
    return guest->channel->magic == CHANNEL_MAGIC;
}

static bool start_serving(struct guest *guest)
{
    errno = EUSERS;
    bool has_started =
        guest->host->threads < MAX_GUESTS && thread_start_detached("malloc", serve, guest);
    guest->host->threads += has_started;
    return has_started;
}

struct guest *guest_new(struct host *host, pid_t pid, int fd)
{
    struct guest *guest = g_new(struct guest, 1);
    *guest = (struct guest){host,
                            pid,
                            .is_plain = true,
                            .threads = g_hash_table_new(NULL, NULL),
                            .blocks = g_hash_table_new(NULL, NULL),
                            .first_stack = 1};
    if (open_channel(guest, fd) && start_serving(guest)) {
        uint64_t inner_pid = guest->channel->pid;
        if (inner_pid != (uint64_t)pid)
            guest->thread_ids = thread_ids_new(pid, inner_pid);
        if (!time_namespace_lead(pid, &guest->clock_lead))
            guest->clock_lead = our_clock_lead;
        return guest;
    }
    int failure = errno;
    if (guest->channel)
        guest->channel->status = POOL_CLOSED;
    free_guest(guest);
    errno = failure;
    return NULL;
}

bool guest_samples_malloc(const struct guest *guest)
{
    return !guest->has_left && !guest->channel->omissions[OMITS_OWN_MALLOC].is_set;
}

bool guest_has_left(struct guest *guest)
{
    bool had_left = guest->has_left;
    guest->has_left = had_left || flock(guest->fd, LOCK_EX | LOCK_NB) == 0;
    return had_left;
}

void guest_release_all(struct guest *guest)
{
    read_ring(guest, true);
    g_autoptr(GList) blocks = g_hash_table_get_keys(guest->blocks);
    uint64_t now = clock_now();
    for (const GList *block = blocks; block; block = block->next)
        release(guest, GPOINTER_TO_UINT(block->data), now);
}

void guest_end_threads(struct guest *guest)
{
    struct sink *sink = guest->host->sink;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, guest->threads);
    for (void *tid; g_hash_table_iter_next(&threads, &tid, NULL);) {
        struct process thread = {guest->pid, GPOINTER_TO_INT(tid)};
        if (process_thread_has_exited(&thread))
            sink->thread_ended(sink, thread);
    }
}

void guest_dismiss(struct guest *guest)
{
    struct channel *channel = guest->channel;
    channel->status = POOL_CLOSED;
    guest->is_dismissed = true;
    guest_drain(guest);
    for (uint64_t asked = atomic_exchange(&channel->asked, 0); asked; asked &= asked - 1) {
        struct question *question = &channel->questions[__builtin_ctzll(asked)];
        question->state = QUESTION_ABANDONED;
        futex(&question->state, FUTEX_WAKE, 1);
    }
    channel->bell++;
    futex(&channel->bell, FUTEX_WAKE, 1);
}
