/*
 * Readings would miss a spike between them, so each also takes the kernel's high-water mark. If
 * that has moved, it was reached since the last reading. What a process does after its last one is
 * known only to whoever reaps it, which for a command is the supervisor.
 */
#include "record/memory_counters.h"

#include "base/clock.h"
#include "process/process.h"
#include "profile/format.h"

#define INTERVAL (200 * MILLISECOND)
#define INTERVAL_FOR_EACH (2 * MILLISECOND) /* so that many processes cost about 1% of a CPU */

struct watched {
    struct process process;
    uint64_t bytes[MEMORY_SERIES_COUNT]; /* the last that were written */
    uint64_t mark;                       /* the kernel's, at the last reading */
    uint64_t due;
    bool is_older;
};

struct reading {
    uint64_t time, bytes;
    pid_t pid;
    enum memory_series series;
};

struct memory_counters {
    GHashTable *watched; /* by pid */
    GAsyncQueue *notes;  /* of struct reading, from other threads */
    GArray *unwritten;   /* of struct reading */
    uint64_t due, highest, unplaced_peak;
    pid_t first_pid;
    bool has_several, has_older;
    const usp_fxt_writer *file; /* only to notice that another has begun */
};

struct memory_counters *memory_counters_new(void)
{
    struct memory_counters *self = g_new(struct memory_counters, 1);
    *self = (struct memory_counters){g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                     g_async_queue_new_full(g_free),
                                     g_array_new(FALSE, FALSE, sizeof(struct reading))};
    return self;
}

void memory_counters_free(struct memory_counters *self)
{
    g_hash_table_unref(self->watched);
    g_async_queue_unref(self->notes);
    g_array_unref(self->unwritten);
    g_free(self);
}

void memory_counters_follow(struct memory_counters *self, pid_t pid, bool is_older)
{
    if (g_hash_table_contains(self->watched, GINT_TO_POINTER(pid)))
        return;
    struct watched watched = {{pid, pid}, .is_older = is_older};
    g_hash_table_insert(self->watched, GINT_TO_POINTER(pid), g_memdup2(&watched, sizeof watched));
    self->first_pid = self->first_pid ?: pid;
    self->has_several |= pid != self->first_pid;
    self->has_older |= is_older;
    self->due = 0;
}

static void note(struct memory_counters *self, struct reading reading)
{
    g_async_queue_push(self->notes, g_memdup2(&reading, sizeof reading));
}

void memory_counters_note_heap(struct memory_counters *self, pid_t pid, uint64_t bytes)
{
    note(self, (struct reading){clock_now(), bytes, pid, MEMORY_HEAP});
}

void memory_counters_note_exit(struct memory_counters *self, pid_t command, uint64_t peak)
{
    note(self, (struct reading){clock_now(), peak, command, MEMORY_PEAK});
}

uint64_t memory_counters_unplaced_peak(const struct memory_counters *self)
{
    return self->unplaced_peak > self->highest ? self->unplaced_peak : 0;
}

static void add(struct memory_counters *self, struct reading reading)
{
    g_array_append_val(self->unwritten, reading);
    if (reading.series != MEMORY_HEAP)
        self->highest = MAX(self->highest, reading.bytes);
}

static void update(struct memory_counters *self, struct watched *watched, enum memory_series series,
                   uint64_t time, uint64_t bytes)
{
    if (watched->bytes[series] != bytes)
        add(self, (struct reading){time, bytes, watched->process.pid, series});
    watched->bytes[series] = bytes;
}

static void take_note(struct memory_counters *self, const struct reading *reading)
{
    struct watched *watched = g_hash_table_lookup(self->watched, GINT_TO_POINTER(reading->pid));
    if (reading->series == MEMORY_HEAP && watched)
        update(self, watched, MEMORY_HEAP, reading->time, reading->bytes);
    else if (reading->series == MEMORY_PEAK && self->has_several)
        self->unplaced_peak = reading->bytes;
    else if (reading->series == MEMORY_PEAK && reading->bytes > self->highest)
        add(self, *reading);
}

static uint64_t bytes_after(const char *status, const char *label)
{
    const char *line = status ? strstr(status, label) : NULL;
    return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) << 10 : 0;
}

static bool read_status(const struct process *thread, uint64_t *resident, uint64_t *mark)
{
    g_autofree char *status = process_file(thread, "status", NULL);
    *resident = bytes_after(status, "\nVmRSS:");
    *mark = bytes_after(status, "\nVmHWM:");
    return status && strstr(status, "\nVmRSS:");
}

/* A thread that has exited shows no memory, even the main one. False once all have. */
static bool read_any_status(struct process *process, uint64_t *resident, uint64_t *mark)
{
    if (read_status(process, resident, mark))
        return true;
    g_autoptr(GArray) threads = process_threads(process->pid);
    for (guint i = 0; i < threads->len; i++) {
        process->tid = g_array_index(threads, pid_t, i);
        if (read_status(process, resident, mark))
            return true;
    }
    return false;
}

/* Until it calls exec, the child of a vfork shows its parent's. */
static bool may_have_older_mark(const struct memory_counters *self, const struct watched *watched)
{
    struct process_stat stat;
    return watched->is_older ||
           (self->has_older && (!process_stat(watched->process, &stat) || stat.is_only_forked));
}

/* False once the process has ended. */
static bool measure(struct memory_counters *self, struct watched *watched)
{
    uint64_t resident, mark;
    bool is_alive = read_any_status(&watched->process, &resident, &mark);
    uint64_t now = clock_now();
    update(self, watched, MEMORY_RESIDENT, now, resident);
    if (!is_alive) {
        update(self, watched, MEMORY_HEAP, now, 0);
        return false;
    }
    /*
     * A mark can also fall, and then says nothing: it includes the present, which the kernel does
     * not always keep. After an exec it starts afresh, and is soon seen to rise.
     */
    if (mark > watched->mark && (watched->mark || !may_have_older_mark(self, watched)))
        update(self, watched, MEMORY_PEAK, now, mark);
    watched->mark = mark;
    return true;
}

static void measure_those_due(struct memory_counters *self, bool is_last)
{
    uint64_t now = clock_now();
    if (now < self->due && !is_last)
        return;
    uint64_t interval = MAX(INTERVAL, g_hash_table_size(self->watched) * INTERVAL_FOR_EACH);
    self->due = NEVER;
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->watched);
    for (struct watched *watched; g_hash_table_iter_next(&all, NULL, (void **)&watched);) {
        if (now >= watched->due || is_last) {
            if (!measure(self, watched)) {
                g_hash_table_iter_remove(&all);
                continue;
            }
            watched->due = now - now % INTERVAL + interval; /* in step, to share a waking */
        }
        self->due = MIN(self->due, watched->due);
    }
}

/* Each file of a series stands alone. A peak belongs to the one in which it was reached. */
static void repeat_levels(struct memory_counters *self)
{
    uint64_t now = clock_now();
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->watched);
    for (const struct watched *watched; g_hash_table_iter_next(&all, NULL, (void **)&watched);)
        for (enum memory_series i = 0; i < MEMORY_SERIES_COUNT; i++)
            if (i != MEMORY_PEAK && watched->bytes[i])
                add(self, (struct reading){now, watched->bytes[i], watched->process.pid, i});
}

static void write_readings(GArray *readings, struct shared_writer *shared_writer)
{
    g_autofree usp_fxt_arg *values = g_new(usp_fxt_arg, readings->len);
    g_autofree usp_fxt_record *events = g_new(usp_fxt_record, readings->len);
    for (guint i = 0; i < readings->len; i++) {
        const struct reading *reading = &g_array_index(readings, struct reading, i);
        values[i] = (usp_fxt_arg){usp_fxt_text(memory_series_name(reading->series)), USP_FXT_UINT64,
                                  .value.u = reading->bytes};
        events[i] = (usp_fxt_record){USP_FXT_COUNTER,
                                     .time = reading->time,
                                     .pid = reading->pid,
                                     .tid = reading->pid,
                                     .category = usp_fxt_text(MEMORY_CATEGORY),
                                     .name = usp_fxt_text(MEMORY_COUNTER),
                                     .args = &values[i],
                                     .arg_count = 1};
    }
    shared_writer_write_own(shared_writer, events, readings->len);
    g_array_set_size(readings, 0);
}

uint64_t memory_counters_run(struct memory_counters *self, struct shared_writer *shared_writer,
                             bool is_last)
{
    for (struct reading *next; (next = g_async_queue_try_pop(self->notes)); g_free(next))
        take_note(self, next);
    measure_those_due(self, is_last);

    const usp_fxt_writer *file = shared_writer_take(shared_writer);
    if (self->file && file != self->file)
        repeat_levels(self);
    self->file = file;
    if (self->unwritten->len > 0)
        write_readings(self->unwritten, shared_writer);
    shared_writer_release(shared_writer);
    return self->due;
}
