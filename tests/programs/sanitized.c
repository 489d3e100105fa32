/* sanitized THREADS: a correct program, whose leak checker traces its threads as it exits. */
#include <pthread.h>
#include <stdlib.h>

static void *churn(void *rounds)
{
    for (size_t i = 0; i < (size_t)rounds; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (long i = argc == 2 ? strtol(argv[1], NULL, 10) : 1; i > 1; i--)
        pthread_create(&(pthread_t){0}, NULL, churn, (void *)-1);
    churn((void *)100000);
    return 0;
}
