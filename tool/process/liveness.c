/*
 * When a thread ends, the kernel walks its list of robust futexes and erases its id from each. A
 * link of that list lies at a fixed distance from its futex, which here is the pool's status. A
 * robust pthread_mutex_t would keep the link where the program can change it, so each pool is
 * mapped just after a private page, and the link is at the start of that.
 */
#include "process/liveness.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/layout.h"

static __thread struct robust_list_head liveness_list;

static struct robust_list *link_of(void *memory)
{
    return (struct robust_list *)((char *)memory - getpagesize());
}

void *liveness_map(int fd, size_t size)
{
    char *page = mmap(NULL, getpagesize() + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    void *pool = page + getpagesize();
    if (mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) == 0 &&
        mmap(pool, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED)
        return pool;
    munmap(page, getpagesize() + size);
    return NULL;
}

void liveness_unmap(void *memory, size_t size)
{
    struct robust_list *link = link_of(memory), *before = &liveness_list.list;
    if (link->next) {
        while (before->next != link)
            before = before->next;
        before->next = link->next;
    }
    munmap(link, getpagesize() + size);
}

void liveness_take(void *memory, _Atomic uint32_t *status)
{
    if (!liveness_list.list.next) {
        liveness_list = (struct robust_list_head){{&liveness_list.list},
                                                  (char *)status - (char *)link_of(memory)};
        syscall(SYS_set_robust_list, &liveness_list, sizeof liveness_list);
    }
    struct robust_list *link = link_of(memory);
    link->next = liveness_list.list.next;
    atomic_signal_fence(memory_order_seq_cst);
    liveness_list.list.next = link;
    atomic_compare_exchange_strong(status, &(uint32_t){POOL_OPEN}, gettid());
}
