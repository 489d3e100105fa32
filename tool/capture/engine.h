/* An engine takes snapshots of a process, and of the threads and children that it makes. */
#pragma once

#include "capture/sink.h"
#include "supervisor/supervisor.h"

enum {
    DEFAULT_FREQUENCY = 997,
    USUAL_ALLOC_INTERVAL = 512 << 10,
};

struct capture_plan {
    struct process target;
    struct command *command; /* its pid is 0 unless the target is waiting to exec */
    unsigned frequency;
    bool wall;
    struct sink *sink;
    struct supervisor *supervisor;               /* needed only by an engine that is started */
    uint64_t alloc_interval;                     /* in bytes, or 0 */
    const struct malloc_sampler *malloc_sampler; /* or NULL */

    bool has_multitude; /* too many threads to give each a perf event on each CPU */
    const char *cgroup; /* then, the folder of one that holds the targets alone; or NULL */
};

struct engine;

struct engine_ops {
    /* Called once a launched target has been released, or an attached one read. */
    void (*start)(struct engine *engine);
    /* After `start`: observes another running process too, unless it does already. */
    bool (*add)(struct engine *engine, struct process process, GError **error);
    /* Does what is due. Returns when to call it again, unless `fd` or the supervisor is first. */
    uint64_t (*run)(struct engine *engine);
    /* Leaves no thread stopped or about to stop, since `run` will not be called for a while. */
    void (*let_go)(struct engine *engine);
    /* Before another file: counts the time so far that no sample stands for, as `stop` does. */
    void (*account)(struct engine *engine);
    /* Lets go, and delivers what is left. */
    void (*stop)(struct engine *engine);
    void (*free)(struct engine *engine);
};

struct engine {
    const struct engine_ops *ops;
    int fd;                  /* or -1 */
    const char *name;        /* of what it has really used */
    char *remark;            /* why it is not the first choice, or NULL */
    const char *shortcoming; /* what it cannot do here, and the fix; or NULL */
    bool could_not_pause;    /* a thread whose copies were not enough; known after `stop` */
};

struct engine_type {
    const char *name;
    struct engine *(*open)(const struct capture_plan *plan, GError **error);
};

/* NULL if there is none of that name. */
const struct engine_type *engine_type_named(const char *name);
char *engine_type_names(void);

void engine_free(struct engine *engine);

struct engine *bpf_engine_open(const struct capture_plan *plan, GError **error);
struct engine *pause_engine_open(const struct capture_plan *plan, GError **error);
struct engine *perf_engine_open(const struct capture_plan *plan, GError **error);

/* These hand a thread to pause sampling while a copy of its stack is not enough. */
struct engine *bpf_engine_open_assisted(const struct capture_plan *plan, GError **error);
struct engine *perf_engine_open_assisted(const struct capture_plan *plan, GError **error);
