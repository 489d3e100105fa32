#include "output/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "output/file.h"

/* In UTC, so that names sort by time. Only a file with such a name is ever removed. */
#define STAMP_FORMAT "%Y%m%dT%H%M%S"
#define STAMP_PATTERN "^-\\d{8}T\\d{6}\\.\\d{3}Z\\" RECORDING_SUFFIX "\\z"

struct file {
    struct output output;
    bool is_in_place;
};

struct archive {
    struct archive_options options;
    char *stem;  /* of a series' paths */
    GQueue open; /* struct file, oldest first */
    GQueue kept; /* paths, oldest first */
    bool has_begun;
    _Atomic uint64_t lost_samples, lost_events;
    int failure; /* the last that was reported, until files can be written again */
    uint64_t files_since_failure;
};

static int compare_paths(const void *one, const void *other, void *unused G_GNUC_UNUSED)
{
    return strcmp(one, other);
}

/*
 * A service that restarts must not leave its earlier files behind for ever. But while another
 * recorder is writing such files, they are its to keep or remove.
 */
static void adopt_earlier_files(struct archive *self)
{
    const char *slash = strrchr(self->stem, '/'), *prefix = slash ? slash + 1 : self->stem;
    g_autofree char *folder = slash ? g_strndup(self->stem, prefix - self->stem) : g_strdup(".");
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_prefix(name, prefix) &&
            g_regex_match_simple(STAMP_PATTERN, name + strlen(prefix), G_REGEX_RAW, 0))
            g_queue_push_tail(&self->kept, g_strconcat(self->stem, name + strlen(prefix), NULL));
    g_queue_sort(&self->kept, compare_paths, NULL);
    const GList *file = self->kept.tail;
    while (file && !output_is_being_written(file->data))
        file = file->prev;
    if (file)
        g_queue_clear_full(&self->kept, g_free);
}

struct archive *archive_new(const struct archive_options *options)
{
    struct archive *self = g_new(struct archive, 1);
    *self = (struct archive){*options};
    if (!options->period || !options->path)
        return self;
    bool is_folder =
        g_str_has_suffix(options->path, "/") || g_file_test(options->path, G_FILE_TEST_IS_DIR);
    self->stem = is_folder ? g_build_filename(options->path, DEFAULT_RECORDING, NULL)
                           : g_strdup(options->path);
    if (g_str_has_suffix(self->stem, RECORDING_SUFFIX))
        self->stem[strlen(self->stem) - strlen(RECORDING_SUFFIX)] = '\0';
    if (options->counts_earlier)
        adopt_earlier_files(self);
    return self;
}

void archive_free(struct archive *self)
{
    while (self->open.length > 0)
        archive_close(self, 0, (struct unwritten){0});
    g_queue_clear_full(&self->kept, g_free);
    g_free(self->stem);
    g_free(self);
}

unsigned archive_open_limit(const struct archive *self)
{
    return self->stem ? 8 : 2; /* what stays in memory is being waited for */
}

bool archive_is_series(const struct archive *self)
{
    return self->options.period;
}

/* Two can begin within a millisecond, when the writing thread catches up. */
static char *name_next_file(const struct archive *self)
{
    for (int64_t milliseconds = g_get_real_time() / 1000;; milliseconds++) {
        g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(milliseconds / 1000);
        g_autofree char *stamp = g_date_time_format(time, STAMP_FORMAT);
        g_autofree char *path = g_strdup_printf("%s-%s.%03dZ" RECORDING_SUFFIX, self->stem, stamp,
                                                (int)(milliseconds % 1000));
        if (lstat(path, &(struct stat){0}) != 0)
            return g_steal_pointer(&path);
    }
}

static bool is_stream(const struct archive *self)
{
    return !archive_is_series(self) && self->options.destination->is_stream;
}

int archive_open(struct archive *self, GError **error)
{
    struct file *file = g_new0(struct file, 1);
    g_queue_push_tail(&self->open, file);
    if (archive_is_series(self) && !self->stem) {
        file->output =
            (struct output){g_strdup("memory"), .fd = memfd_create("unspool", MFD_CLOEXEC)};
        return file->output.fd;
    }
    struct destination *single = self->options.destination;
    g_autofree char *path = self->stem ? name_next_file(self) : g_strdup(single->path);
    if (is_stream(self)) {
        file->output = (struct output){g_steal_pointer(&path), .fd = single->fd};
        single->fd = -1;
    } else {
        output_create(&file->output, path, error);
    }
    return file->output.fd;
}

bool archive_put_in_place(struct archive *self, GError **error)
{
    struct file *file = self->open.tail->data;
    bool is_wanted = archive_is_series(self) ? self->options.keep > 0 : !is_stream(self);
    if (is_wanted && !output_put_in_place(&file->output, error))
        return false;
    file->is_in_place = is_wanted;
    self->has_begun = true;
    return true;
}

bool archive_fail(const struct archive *self, int failure, GError **error)
{
    const struct file *file = self->open.tail ? self->open.tail->data : NULL;
    const char *last =
        archive_is_series(self) ? self->options.path : self->options.destination->path;
    return output_fail(file ? file->output.path : archive_newest(self) ?: last, failure, error);
}

/* Speaks only of changes, so that a log stays short however long a disk is full. */
static void note_failure(struct archive *self, const struct file *file, int failure)
{
    /* On a disk that is nearly full, a small file may fit between two that do not. */
    enum {
        FILES_TO_RECOVER = 3
    };
    self->files_since_failure = failure ? 0 : self->files_since_failure + 1;
    if (!failure && self->files_since_failure < FILES_TO_RECOVER)
        return;
    if (failure && failure != self->failure)
        say("cannot write %s: %s; recording goes on, and counts what this loses", file->output.path,
            g_strerror(failure));
    else if (!failure && self->failure)
        say("files can be written again");
    self->failure = failure;
}

static void keep_single(struct archive *self, struct output *output)
{
    struct destination *destination = self->options.destination;
    g_autoptr(GError) error = NULL;
    destination->is_lost = !output_recover(output, &error);
    if (error)
        say("%s", error->message);
    destination->written = g_strdup(output->path);
}

static void keep_in_series(struct archive *self, const struct output *output)
{
    g_queue_push_tail(&self->kept, g_strdup(output->path));
    while (self->kept.length > self->options.keep) {
        g_autofree char *oldest = g_queue_pop_head(&self->kept);
        unlink(oldest);
    }
}

void archive_close(struct archive *self, int failure, struct unwritten unwritten)
{
    self->lost_samples += unwritten.samples;
    self->lost_events += unwritten.events;
    g_autofree struct file *file = g_queue_pop_head(&self->open);
    if (self->stem && self->has_begun)
        note_failure(self, file, file->output.failure ?: failure);
    if (self->has_begun && self->options.pusher)
        pusher_add(self->options.pusher, fcntl(file->output.fd, F_DUPFD_CLOEXEC, 0));
    if (self->has_begun && self->options.consumer.take)
        self->options.consumer.take(self->options.consumer.context,
                                    fcntl(file->output.fd, F_DUPFD_CLOEXEC, 0));
    if (file->is_in_place && self->stem)
        keep_in_series(self, &file->output);
    else if (file->is_in_place)
        keep_single(self, &file->output);
    output_close(&file->output);
}

struct unwritten archive_take_losses(struct archive *self)
{
    return (struct unwritten){atomic_exchange(&self->lost_samples, 0),
                              atomic_exchange(&self->lost_events, 0)};
}

const char *archive_newest(const struct archive *self)
{
    if (!archive_is_series(self))
        return self->options.destination->written;
    return self->kept.tail ? self->kept.tail->data : NULL;
}

char *archive_summarize(const struct archive *self)
{
    return g_strdup_printf("kept %u files: %s-*" RECORDING_SUFFIX, self->kept.length, self->stem);
}
