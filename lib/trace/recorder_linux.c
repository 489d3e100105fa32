#include "trace/recorder.h"

#include <errno.h>
#include <stdlib.h>

#include <unspool/trace.h>

#include "sys/clock.h"
#include "sys/compiler.h"
#include "sys/environment.h"
#include "sys/handover_linux.h"
#include "sys/storage.h"
#include "trace/handshake.h"
#include "trace/pool.h"

enum {
    FIRST_RING = 2 /* a writer keeps its chunk until it has the next */
};

#define LOAD(field) __atomic_load_n(&usp_anchor.field, __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&usp_anchor.field, value, __ATOMIC_SEQ_CST)

__attribute__((used)) struct anchor usp_anchor = {.fd = -1};

/* clang-format off */
__asm__(".pushsection .note.unspool.trace, \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 4, " USP_TEXT_OF(ANCHOR_NOTE_TYPE) "\n"
        "1: .asciz \"" ANCHOR_NOTE_NAME "\"\n"
        "2: .balign 4\n"
        ".long usp_anchor - .\n"
        ".popsection");
/* clang-format on */

/* Returns whether the session's pool is for this invitation. Any other is retired. */
static bool has_joined(struct invitation invitation)
{
    struct pool *pool = usp_pool_get(SESSION_RECORDER);
    if (!pool)
        return false;
    bool joined = pool_is_open(pool) && pool->view.header->secret == invitation.secret;
    if (!joined)
        usp_pool_retire(pool);
    usp_pool_put(pool);
    return joined;
}

/* Sends a new pool to the socket or, if that is negative, keeps its descriptor open. */
static int offer_pool(struct pool **pool, uint64_t secret, int socket)
{
    size_t size = usp_pool_size;
    int fd = usp_sys_shareable_memory("unspool-trace", size);
    if (fd < 0)
        return fd;
    int error = usp_pool_new(pool, SESSION_RECORDER, size, fd);
    if (!error) {
        (*pool)->view.header->secret = secret;
        (*pool)->view.header->epoch = usp_sys_epoch();
        (*pool)->view.header->ring = FIRST_RING;
        error = socket >= 0 ? usp_sys_send_file(socket, fd) : usp_sys_identify(fd, &(*pool)->file);
        if (error)
            usp_pool_put(*pool);
    }
    if (error || socket >= 0)
        usp_sys_close(fd);
    else
        (*pool)->fd = fd;
    return error;
}

static int join(struct invitation invitation, bool anchor_is_watched, struct pool **pool)
{
    int socket = usp_sys_connect_recorder(invitation.address);
    if (socket < 0 && !anchor_is_watched)
        return socket;
    int error = offer_pool(pool, invitation.secret, socket);
    if (socket >= 0)
        usp_sys_close(socket);
    return error;
}

static void stop_being_asked(void)
{
    __atomic_fetch_and(&usp_trace_gate, ~GATE_ASKED, __ATOMIC_SEQ_CST);
}

/* No thread may wait for another, so those that race each make a pool, and the first stays. */
void usp_recorder_answer(void)
{
    uint32_t asked = __atomic_load_n(&usp_trace_gate, __ATOMIC_SEQ_CST) & GATE_ASKED;
    struct invitation invitation = {LOAD(invitation.address), LOAD(invitation.secret)};
    if (!asked || has_joined(invitation)) {
        stop_being_asked();
        return;
    }
    struct pool *pool;
    int error = join(invitation, asked & GATE_INVITED, &pool);
    bool published = !error && usp_pool_publish(pool);
    if (published) {
        STORE(fd, pool->fd);
        STORE(joined, invitation.address);
    }
    if (asked & GATE_INVITED)
        STORE(error, -error);
    stop_being_asked();
    if (!error)
        usp_pool_put(pool);
}

/* This spares its events every page fault, at a price that one process can pay but not hundreds. */
static void take_whole_pool_if_launched(void)
{
    const char *command = usp_sys_getenv(COMMAND_VARIABLE);
    bool is_command = command && strtol(command, NULL, 10) == usp_sys_pid();
    struct pool *pool = is_command ? usp_pool_get(SESSION_RECORDER) : NULL;
    if (pool) {
        usp_sys_prefault(pool->view.header, pool->view.size);
        usp_pool_put(pool);
    }
}

void usp_recorder_load(const char *variable)
{
    if (variable) {
        char *rest;
        usp_anchor.invitation.address = strtoull(variable, &rest, 16);
        usp_anchor.invitation.secret = strtoull(rest + (*rest == ':'), &rest, 16);
        rest += *rest == ':';
        memcpy(usp_anchor.probes, rest, strnlen(rest, sizeof usp_anchor.probes - 1));
        __atomic_fetch_or(&usp_trace_gate, GATE_INHERITED, __ATOMIC_SEQ_CST);
        usp_recorder_answer();
        take_whole_pool_if_launched();
    }
    STORE(gate, (uintptr_t)&usp_trace_gate);
    STORE(self, (uintptr_t)&usp_anchor);
}

const char *usp_recorder_probes(void)
{
    return usp_anchor.probes;
}

/* Tracers survive a `char *` that is no string, so programs pass them, and must survive us too. */
usp_fxt_string usp_recorder_string(const char *text, size_t limit)
{
    size_t size = 0;
    while (size < limit) {
        uintptr_t at = (uintptr_t)text + size, page = at - at % USP_SMALLEST_PAGE;
        if (!page || !usp_sys_is_readable((const void *)page))
            break;
        size_t room = page + USP_SMALLEST_PAGE - at, length = strnlen((const char *)at, room);
        size += length;
        if (length < room)
            return (usp_fxt_string){text, size};
    }
    return size || !text ? (usp_fxt_string){text, size} : usp_fxt_text("[unreadable]");
}

void usp_recorder_after_fork(void)
{
    bool was_observed = __atomic_load_n(&usp_trace_gate, __ATOMIC_SEQ_CST) & ~GATE_OWN;
    STORE(joined, 0);
    STORE(fd, -1);
    stop_being_asked();
    if (was_observed)
        __atomic_fetch_or(&usp_trace_gate, GATE_INHERITED, __ATOMIC_SEQ_CST);
}
