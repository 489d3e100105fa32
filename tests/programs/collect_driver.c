/*
 * A recorder that collects events and does nothing else.
 *
 *     collect_driver FILE COMMAND...   until the command exits
 *     collect_driver FILE -p PID       until standard input ends; each line says "look again"
 *
 * It prints "ready" after each look at PID, and at the end its losses and warnings.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/collector.h"

enum {
    PERIOD_MS = 5,
    TIME_LIMIT = 100,
};

static int write_file(void *file, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size ? 0 : -EIO;
}

static void follow_command(Collector *collector, char **command)
{
    g_auto(GStrv) environment = collector_environ(collector, g_get_environ());
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN;
    GPid pid;
    if (!g_spawn_async(NULL, command, environment, flags, NULL, NULL, &pid, NULL))
        exit(EXIT_FAILURE);
    int status;
    while (waitpid(pid, &status, WNOHANG) == 0)
        poll(NULL, 0, collector_drain(collector) ? 0 : PERIOD_MS);
    printf("status %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void follow_process(Collector *collector, pid_t pid)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    char line[16];
    do {
        collector_notice(collector, pid);
        collector_drain(collector);
        puts("ready");
        fflush(stdout);
        while (poll(&input, 1, collector_drain(collector) ? 0 : PERIOD_MS) == 0) {
        }
    } while (read(STDIN_FILENO, line, sizeof line) > 0);
}

int main(int argc, char **argv)
{
    alarm(TIME_LIMIT);
    FILE *file = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!file)
        return EXIT_FAILURE;
    usp_fxt_writer *writer = usp_fxt_writer_new(write_file, file);
    Collector *collector = collector_new(writer, NULL);
    if (g_str_equal(argv[2], "-p"))
        follow_process(collector, (pid_t)strtol(argv[3], NULL, 10));
    else
        follow_command(collector, argv + 2);

    collector_finish(collector);
    for (const struct collector_loss *loss = collector_losses(collector); loss->reason; loss++)
        printf("lost %" G_GUINT64_FORMAT " %s\n", loss->count, loss->reason);
    for (const char *const *warning = collector_warnings(collector); *warning; warning++)
        printf("warning %s\n", *warning);
    collector_free(collector);
    return usp_fxt_writer_free(writer) != 0 || fclose(file) != 0;
}
