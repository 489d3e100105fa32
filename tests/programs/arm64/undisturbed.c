/* Makes calls that a stop would cut short or end early, and prints how many went wrong. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCK = 1 << 20
};

static int wake[2], data[2];
static _Atomic int faults;

static void *wait_for_end(void *unused)
{
    int poller = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, wake[0], &event);
    while (epoll_wait(poller, &event, 1, -1) != 1)
        faults++;
    return unused;
}

static void *drain(void *unused)
{
    unsigned char bytes[4096];
    for (ssize_t size, total = 0; (size = read(data[0], bytes, sizeof bytes)) > 0; total += size)
        faults += bytes[0] != total % BLOCK % 251;
    return unused;
}

int main(void)
{
    static unsigned char pattern[BLOCK], noise[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        pattern[i] = i % 251;
    pthread_t waiter, reader;
    if (pipe(wake) != 0 || pipe(data) != 0)
        return 1;
    pthread_create(&waiter, NULL, wait_for_end, NULL);
    pthread_create(&reader, NULL, drain, NULL);
    while (clock() < CLOCKS_PER_SEC) {
        faults += getrandom(noise, BLOCK, 0) != BLOCK;
        faults += write(data[1], pattern, BLOCK) != BLOCK;
    }
    close(wake[1]);
    close(data[1]);
    pthread_join(waiter, NULL);
    pthread_join(reader, NULL);
    printf("%d\n", faults);
    return 0;
}
