#include "alloc/recorder.h"

#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "sys/handover_linux.h"
#include "sys/posix.h"
#include "trace/layout.h"

/* The first walk of a program must wait until its tables have been read. */
static const struct timespec patience = {.tv_nsec = 500000000};

static struct channel *map_channel(int fd, uint64_t secret)
{
    long start =
        USP_SYSCALL(mmap, NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);
    if (start < 0)
        return NULL;
    USP_SYSCALL(madvise, start, sizeof(struct channel), MADV_DONTFORK);
    struct channel *channel = (struct channel *)start;
    channel->magic = CHANNEL_MAGIC;
    channel->secret = secret;
    channel->pid = USP_SYSCALL(getpid);
    channel->status = POOL_OPEN;
    return channel;
}

struct channel *usp_recorder_join(struct invitation invitation)
{
    int fd = usp_sys_shareable_memory("unspool-malloc", sizeof(struct channel));
    if (fd < 0)
        return NULL;
    struct channel *channel = map_channel(fd, invitation.secret);
    /* Last, since it wakes the recorder. */
    int socket = channel ? usp_sys_connect_recorder(invitation.address) : -1;
    if (channel && (socket < 0 || usp_sys_send_file(socket, fd) != 0)) {
        USP_SYSCALL(munmap, channel, sizeof *channel);
        channel = NULL;
    }
    if (socket >= 0)
        usp_sys_close(socket);
    usp_sys_close(fd);
    return channel;
}

static struct question *claim(struct channel *channel)
{
    for (unsigned i = 0; i < CHANNEL_QUESTIONS; i++)
        if (atomic_compare_exchange_strong(&channel->questions[i].state, &(uint32_t){QUESTION_FREE},
                                           QUESTION_CLAIMED))
            return &channel->questions[i];
    return NULL;
}

static bool await_answer(struct channel *channel, struct question *question)
{
    uint32_t state;
    while ((state = question->state) == QUESTION_ASKED || state == QUESTION_TAKEN) {
        long error = USP_SYSCALL(futex, &question->state, FUTEX_WAIT, state, &patience);
        if (error && error != -EAGAIN &&
            atomic_compare_exchange_strong(&question->state, &state,
                                           state == QUESTION_ASKED ? QUESTION_FREE
                                                                   : QUESTION_ABANDONED)) {
            channel->is_late = true;
            return false;
        }
    }
    return state == QUESTION_ANSWERED;
}

struct question *usp_recorder_ask(struct channel *channel, uint32_t tid, enum entry entry,
                                  struct position position)
{
    if (channel->is_late || !status_is_open(&channel->status))
        return NULL;
    /* Signals wait, as for a page fault. A handler might fork, or jump away with the question. */
    uint64_t all = UINT64_MAX, before;
    if (USP_SYSCALL(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all) != 0)
        return NULL;
    struct question *question = claim(channel);
    if (question) {
        question->tid = tid;
        question->entry = entry;
        question->position = position;
        question->state = QUESTION_ASKED;
        channel->asked |= UINT64_C(1) << (question - channel->questions);
        channel->bell++;
        USP_SYSCALL(futex, &channel->bell, FUTEX_WAKE, 1);
        if (!await_answer(channel, question))
            question = NULL;
    }
    USP_SYSCALL(rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return question;
}

static uint64_t unread(const struct channel *channel)
{
    uint64_t tail = channel->tail;
    return channel->head - tail;
}

bool usp_recorder_tell(struct channel *channel, const struct channel_event *event)
{
    if (unread(channel) >= CHANNEL_EVENTS / 2) {
        struct question *question = usp_recorder_ask(channel, 0, 0, (struct position){0});
        if (question)
            recorder_give_back(question);
    }
    /* The last of the room is for releases, since one that is lost looks like a leak. */
    uint64_t room = event->entry == ENTRY_FREE ? CHANNEL_EVENTS : CHANNEL_EVENTS * 5 / 8, place;
    do {
        uint64_t tail = channel->tail;
        place = channel->head;
        if (place - tail >= room)
            return false;
    } while (!atomic_compare_exchange_weak(&channel->head, &place, place + 1));
    channel->ring[place % CHANNEL_EVENTS].event = *event;
    atomic_store_explicit(&channel->ring[place % CHANNEL_EVENTS].end, place + 1,
                          memory_order_release);
    return true;
}

void usp_recorder_omit(struct channel *channel, enum omission omission, const char *path)
{
    if (omission <= OMITS_SILENTLY || channel->omissions[omission].is_set)
        return;
    const char *slash = strrchr(path, '/');
    strncpy(channel->omissions[omission].name, slash ? slash + 1 : path, OMITTED_NAME_SIZE - 1);
    channel->omissions[omission].is_set = true;
}
