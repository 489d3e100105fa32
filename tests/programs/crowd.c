/* crowd COUNT: starts that many threads, of which only the last works. Says when it has. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spinning.h"

FRAME _Noreturn static void *work(void *unused __attribute__((unused)))
{
    for (;;)
        SPIN();
}

FRAME static void *rest(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    alarm(120);
    for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        pthread_create(&(pthread_t){0}, NULL, left == 1 ? work : rest, NULL);
    puts("ready");
    fflush(stdout);
    return pause();
}
