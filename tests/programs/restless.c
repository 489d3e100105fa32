/* restless MODE: changes itself in the ways that a recorder must keep up with. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spinning.h"

enum {
    BRIEF_LIVES = 1000
};

static char *program;

#define WORK(name, seconds)               \
    FRAME static void *name(void *unused) \
    {                                     \
        while (has_time_left(seconds))    \
            SPIN();                       \
        return unused;                    \
    }

WORK(before_exec, 0.2)
WORK(after_exec, 0.4)
WORK(brief_thread, 0.0012)
WORK(brief_process, 0.0012)

FRAME static void *exec_from_thread(void *unused)
{
    before_exec(unused);
    execl(program, program, "after", NULL);
    abort();
}

static void run_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    program = argv[0];
    if (strcmp(mode, "exec") == 0)
        run_thread(exec_from_thread);
    if (strcmp(mode, "after") == 0)
        after_exec(NULL);
    for (int i = 0; strcmp(mode, "brief") == 0 && i < BRIEF_LIVES; i++) {
        run_thread(brief_thread);
        if (fork() == 0)
            _exit(brief_process(NULL) != NULL);
        wait(NULL);
    }
    return 0;
}
