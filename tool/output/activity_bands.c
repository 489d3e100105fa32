#include "output/activity_bands.h"

enum {
    WINDOW_PERIODS = 20, /* also the shortest gap that is shown */
    NO_SLICE = ACTIVITY_COUNT
};

struct band {
    struct recording_writer *writer;
    uint32_t pid, tid;
    int slice; /* the activity of the one that is open */
    struct range window;
    uint64_t periods[ACTIVITY_COUNT];
};

struct activity_bands {
    struct recording_writer *writer;
    GHashTable *bands;     /* by tid */
    GHashTable *processes; /* the set of those that have bands */
};

static void end_slice(struct band *band, uint64_t time)
{
    if (band->slice != NO_SLICE)
        recording_end_activity(band->writer, band->tid, time);
    band->slice = NO_SLICE;
}

static void close_window(struct band *band)
{
    int commonest = 0;
    for (int i = 1; i < ACTIVITY_COUNT; i++)
        commonest = band->periods[i] > band->periods[commonest] ? i : commonest;
    if (band->periods[commonest] > 0 && commonest != band->slice) {
        end_slice(band, band->window.start);
        recording_begin_activity(band->writer, band->pid, band->tid, band->window.start, commonest);
        band->slice = commonest;
    }
    memset(band->periods, 0, sizeof band->periods);
    band->window.start = band->window.end;
}

static void pause_band(struct band *band)
{
    close_window(band);
    end_slice(band, band->window.end);
}

static void free_band(void *band)
{
    pause_band(band);
    g_free(band);
}

struct activity_bands *activity_bands_new(struct recording_writer *writer)
{
    struct activity_bands *self = g_new(struct activity_bands, 1);
    *self = (struct activity_bands){writer, g_hash_table_new_full(NULL, NULL, NULL, free_band),
                                    g_hash_table_new(NULL, NULL)};
    return self;
}

void activity_bands_free(struct activity_bands *self)
{
    g_hash_table_unref(self->bands);
    g_hash_table_unref(self->processes);
    g_free(self);
}

static struct band *find_band(struct activity_bands *self, struct process thread, uint64_t start)
{
    struct band *band = g_hash_table_lookup(self->bands, GINT_TO_POINTER(thread.tid));
    if (band)
        return band;
    band = g_new(struct band, 1);
    *band = (struct band){self->writer, thread.pid, thread.tid, NO_SLICE, {start, start}};
    g_hash_table_insert(self->bands, GINT_TO_POINTER(thread.tid), band);
    return band;
}

void activity_bands_add(struct activity_bands *self, const struct sample *sample,
                        enum activity activity)
{
    if (activity == ACTIVITY_GC || activity == ACTIVITY_COMPILE || activity == ACTIVITY_DISPATCH)
        g_hash_table_add(self->processes, GINT_TO_POINTER(sample->thread.pid));
    if (!g_hash_table_contains(self->processes, GINT_TO_POINTER(sample->thread.pid)))
        return;
    uint64_t period = recording_period(self->writer), window = WINDOW_PERIODS * period;
    uint64_t start = sample->time - MIN(sample->time, (sample->weight - 1) * period);
    struct band *band = find_band(self, sample->thread, start);
    if (start > band->window.end + window) {
        pause_band(band);
        band->window = (struct range){start, start};
    } else if (sample->weight >= WINDOW_PERIODS) {
        close_window(band);
    }
    band->periods[activity] += sample->weight;
    band->window.end = MAX(band->window.end, sample->time + period);
    if (band->window.end - band->window.start >= window)
        close_window(band);
}

static gboolean has_ended_before(void *tid G_GNUC_UNUSED, void *band, void *time)
{
    return ((struct band *)band)->window.end < *(uint64_t *)time;
}

void activity_bands_expire(struct activity_bands *self, uint64_t time)
{
    g_hash_table_foreach_remove(self->bands, has_ended_before, &time);
}
