/*
 * Emits events as it is told to, by words in its arguments or, with none, by lines on standard
 * input. It answers each line with the command's result. A command is NAME or NAME=ARGUMENT.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <unspool/trace.h>

enum {
    TIME_LIMIT = 100
};

static const char *text; /* the command's argument */
static long number;      /* the same, as a number */

static long start(void)
{
    return usp_trace_start(text);
}

static long flight(void)
{
    return usp_trace_start_flight(number << 10);
}

static long dump(void)
{
    return usp_trace_dump(text);
}

static long stop(void)
{
    return usp_trace_stop();
}

static long buffer(void)
{
    return usp_trace_set_buffer_size(number << 10);
}

static long enabled(void)
{
    return usp_trace_enabled("");
}

static long switch_category(void)
{
    return usp_trace_set_category(text + (*text == '-'), *text != '-');
}

static long spans(void)
{
    for (long i = 0; i < number; i++) {
        USP_SPAN("work");
    }
    return 0;
}

static long nested(void)
{
    for (long i = 0; i < number; i++) {
        USP_SPAN("outer", USP_INT("i", i));
        USP_FLOW_BEGIN("step", i);
        USP_SPAN("middle");
        USP_SPAN("inner");
        USP_FLOW_END("step", i);
    }
    return 0;
}

static void jump_from_spans(jmp_buf back)
{
    USP_SPAN("left");
    USP_SPAN("left");
    longjmp(back, 1);
}

static long jump(void)
{
    jmp_buf back;
    USP_SPAN("catcher");
    if (!setjmp(back))
        jump_from_spans(back);
    return 0;
}

static void run_threads(long count, void *(*run)(void *))
{
    pthread_t *threads = calloc(count, sizeof *threads);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, (void *)i) != 0)
            abort();
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void *finish_request(void *unused __attribute__((unused)))
{
    usp_trace_name_thread("helper");
    USP_SPAN("reply");
    USP_FLOW_END("request", 7);
    USP_ASYNC_END("download", 9);
    return NULL;
}

static long everything(void)
{
    char made_up[16];
    snprintf(made_up, sizeof made_up, "run-%s", "time");
    USP_SPAN_IN("shop", "checkout", USP_INT("int", -3), USP_UINT("uint", 4),
                USP_DOUBLE("real", 2.5), USP_BOOL("bool", 2), USP_STRING("text", "t\xc3\xa9"),
                USP_POINTER("at", 0x10));
    USP_FLOW_BEGIN("request", 7);
    USP_COUNTER("queue", 12);
    USP_INSTANT("ping");
    USP_ASYNC_BEGIN("download", 9, USP_STRING("url", NULL));
    USP_ASYNC_INSTANT("halfway", 9);
    usp_span span = USP_BEGIN(made_up);
    USP_FLOW_STEP("request", 7);
    USP_END(span, USP_INT("rows", 5));
    run_threads(1, finish_request);

    usp_fxt_arg args[] = {{usp_fxt_text(made_up), USP_FXT_INT32, {.i = -1}}};
    span = usp_trace_begin("plain", "twin", args, 1);
    usp_trace_counter("plain", "level", 0.5);
    usp_trace_event(USP_FXT_INSTANT, NULL, 0, "twin instant", NULL, 0);
    usp_trace_end(span, NULL, 0);
    return 0;
}

static long categories(void)
{
    long evaluated = 0;
    USP_SPAN_IN("db", "db");
    USP_SPAN_IN("net", "net", USP_INT("n", ++evaluated));
    USP_EVENT(USP_FXT_INSTANT, "net.dns", 0, "net.dns");
    usp_trace_end(usp_trace_begin("net.tcp", "net.tcp", NULL, 0), NULL, 0);
    return evaluated;
}

static long invalid(void)
{
    usp_fxt_arg args[USP_FXT_MAX_ARGS + 1] = {{{0}}};
    usp_span kept = usp_trace_begin("", "kept", NULL, 0);
    usp_trace_end(usp_trace_begin("", "refused", args, USP_FXT_MAX_ARGS + 1), NULL, 0);
    usp_trace_event(USP_FXT_END, "", 0, "refused", NULL, 0);
    usp_trace_end(kept, args, USP_FXT_MAX_ARGS + 1);
    return 0;
}

static long names(void)
{
    char name[32];
    for (long i = 0; i < number; i++) {
        snprintf(name, sizeof name, "name %ld", i);
        USP_SPAN(name);
    }
    return 0;
}

/* They share one id, and never end. */
static long async_spans(void)
{
    char name[32];
    for (long i = 0; i < number; i++) {
        snprintf(name, sizeof name, "%ld", i);
        USP_ASYNC_BEGIN(name, 1);
    }
    return 0;
}

static long long_name(void)
{
    static char name[1 << 20];
    for (size_t i = 0; i + 2 < sizeof name; i += 2) {
        name[i] = '\xc3';
        name[i + 1] = '\xa9';
    }
    USP_SPAN(name, USP_STRING("a", name), USP_STRING("b", "short"), USP_STRING("c", name));
    return 0;
}

static usp_span open_span;

static long begin(void)
{
    open_span = USP_BEGIN(text);
    return 0;
}

static long end(void)
{
    USP_END(open_span);
    return 0;
}

static pthread_barrier_t all_running;

static void *named_worker(void *index)
{
    char name[32];
    snprintf(name, sizeof name, "worker %ld", (long)index);
    usp_trace_name_thread(name);
    USP_SPAN("thread", USP_INT("index", (long)index));
    pthread_barrier_wait(&all_running);
    return NULL;
}

static long threads(void)
{
    pthread_barrier_init(&all_running, NULL, number);
    run_threads(number, named_worker);
    return 0;
}

static long short_threads(void)
{
    pthread_barrier_init(&all_running, NULL, 1);
    for (long i = 0; i < number; i++)
        run_threads(1, named_worker);
    return 0;
}

static sem_t working;

static void *keep_working(void *batch)
{
    for (long i = 0;; i++) {
        USP_SPAN("background", USP_INT("i", i));
        USP_SPAN("inside");
        if (i == 0)
            sem_post(&working);
        if (i % (long)batch == 0)
            usleep(100);
    }
    return NULL;
}

/* Starts a thread that emits for ever, resting after every NUMBER spans. */
static long background(void)
{
    pthread_t thread;
    sem_init(&working, 0, 0);
    return pthread_create(&thread, NULL, keep_working, (void *)number) || sem_wait(&working);
}

static _Atomic long handled;

static void on_timer(int signal __attribute__((unused)))
{
    USP_SPAN("handler", USP_INT("n", handled++));
}

/* Emits spans until NUMBER signals have come in the midst of them. Returns how many spans. */
static long signals(void)
{
    timer_t timer;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_timer}, NULL);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 30000}, {0, 30000}}, NULL);
    long count = 0;
    for (; handled < number && count < 500000; count++) {
        USP_SPAN("work");
    }
    timer_delete(timer);
    printf("%ld\n", handled);
    return count;
}

static void dump_and_exit(int signal __attribute__((unused)))
{
    USP_INSTANT("crash");
    _exit(-usp_trace_dump(text));
}

static long crash(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = dump_and_exit}, NULL);
    return raise(SIGSEGV);
}

static long kill_self(void)
{
    return raise(SIGKILL);
}

/* The child ends a span that its parent began, and emits NUMBER of its own. */
static long fork_child(void)
{
    fflush(stdout);
    pid_t child;
    {
        USP_SPAN("forking");
        child = fork();
    }
    if (child == 0)
        exit((int)spans());
    int status;
    waitpid(child, &status, 0);
    return status == 0 ? child : -1;
}

/* The child takes the commands from here on, and returns its id. */
static long hand_to_child(void)
{
    fflush(stdout);
    if (fork() == 0) {
        alarm(TIME_LIMIT);
        return getpid();
    }
    int status;
    wait(&status);
    _exit(status != 0);
}

static long exec_self(void)
{
    fflush(stdout);
    return execl("/proc/self/exe", "traced", text, NULL);
}

static long exit_main_thread(void)
{
    pthread_exit(NULL);
}

static long steal_descriptors(void)
{
    int fd = open(text, O_WRONLY | O_CREAT, 0600);
    for (int other = STDERR_FILENO + 1; other < fd; other++)
        dup2(fd, other);
    return 0;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long clock_readings(void)
{
    for (long i = 0; i < number; i++) {
        usp_span span = USP_BEGIN("clock");
        USP_END(span, USP_INT("inside", now()));
        usleep(3000);
    }
    return 0;
}

/* Returns the page faults that NUMBER spans took, between two marks for strace to see. */
static long faults(void)
{
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    spans();
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
}

static void *call_all_with_cancel_pending(void *verdict)
{
    sigset_t before = {{0}}, after = {{0}};
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    pthread_cancel(pthread_self());
    errno = EDOM;
    int errors = usp_trace_start("cancel.fxt");
    usp_trace_name_thread("doomed");
    errors |= (int)spans() | usp_trace_set_category("x", false) | usp_trace_stop();
    errors |= usp_trace_start_flight(1) | (int)spans() | usp_trace_dump("cancel-dump.fxt");
    errors |= usp_trace_dump("no/such/folder") != -ENOENT || usp_trace_stop();
    pthread_sigmask(SIG_SETMASK, NULL, &after);
    *(long *)verdict = !errors && errno == EDOM && memcmp(&before, &after, sizeof before) == 0;
    pthread_testcancel();
    return NULL;
}

/* Returns 1 if nothing was disturbed, and the cancellation then took place. */
static long cancel(void)
{
    long verdict = 0;
    void *result;
    pthread_t thread;
    pthread_create(&thread, NULL, call_all_with_cancel_pending, &verdict);
    pthread_join(thread, &result);
    return verdict && result == PTHREAD_CANCELED;
}

static const struct {
    const char *name;
    long (*run)(void);
} commands[] = {
    {"start", start},
    {"flight", flight},
    {"dump", dump},
    {"stop", stop},
    {"buffer", buffer},
    {"enabled", enabled},
    {"switch", switch_category},
    {"spans", spans},
    {"nested", nested},
    {"jump", jump},
    {"everything", everything},
    {"categories", categories},
    {"invalid", invalid},
    {"names", names},
    {"async-spans", async_spans},
    {"long-name", long_name},
    {"begin", begin},
    {"end", end},
    {"threads", threads},
    {"short-threads", short_threads},
    {"background", background},
    {"signals", signals},
    {"crash", crash},
    {"kill", kill_self},
    {"fork", fork_child},
    {"child", hand_to_child},
    {"exec", exec_self},
    {"exit-thread", exit_main_thread},
    {"steal", steal_descriptors},
    {"clock", clock_readings},
    {"faults", faults},
    {"cancel", cancel},
};

static void obey(char *command)
{
    const char *name = strsep(&command, "=");
    text = command ? command : "";
    number = strtol(text, NULL, 10);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(name, commands[i].name) == 0) {
            printf("%ld\n", commands[i].run());
            fflush(stdout);
            return;
        }
    abort();
}

int main(int argc, char **argv)
{
    alarm(TIME_LIMIT);
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    for (char line[256]; argc == 1 && fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        obey(line);
    }
    return 0;
}
