#include "profile/fxt_file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/error.h"
#include "base/progress_bar.h"

struct fxt_file {
    char *path;
    gzFile stream;
    usp_fxt_reader *reader;
    const usp_fxt_record *first; /* read to check the file, and not yet handed out */
    usp_fxt_record in_nanoseconds;
    bool bad_compression;
    uint64_t size; /* on disk; 0 if unknown */
};

static ptrdiff_t read_stream(void *context, void *buffer, size_t size)
{
    FxtFile *file = context;
    /* zlib withholds the whole of a read that meets corrupt data, so keep them short. */
    int got = gzread(file->stream, buffer, MIN(size, 16 << 10));
    if (got > 0)
        return got;
    int system_error = errno, code;
    gzerror(file->stream, &code);
    switch (code) {
    case Z_OK:
        return 0;
    case Z_ERRNO:
        return -system_error;
    case Z_BUF_ERROR:
        return -ENODATA;
    default:
        file->bad_compression = true;
        return -EBADMSG;
    }
}

FxtFile *fxt_file_open(const char *path, GError **error)
{
    FxtFile *file = g_new0(FxtFile, 1);
    bool is_stdin = g_str_equal(path, "-");
    file->path = g_strdup(is_stdin ? "standard input" : path);
    file->stream = is_stdin ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    struct stat status;
    file->size = !is_stdin && stat(path, &status) == 0 ? status.st_size : 0;
    file->reader = file->stream ? usp_fxt_reader_new(read_stream, file) : NULL;
    if (file->reader) {
        file->first = usp_fxt_read(file->reader);
        if (fxt_file_offset(file) > 0 || fxt_file_was_whole(file, error))
            return file;
    } else {
        int cause = errno;
        error_set(error, cause, "cannot open %s: %s%s", file->path, g_strerror(cause),
                  cause == ENOENT ? "; name a recording, or make one with `unspool record`" : "");
    }
    fxt_file_close(file);
    return NULL;
}

void fxt_file_close(FxtFile *file)
{
    if (!file)
        return;
    usp_fxt_reader_free(file->reader);
    if (file->stream)
        gzclose(file->stream);
    g_free(file->path);
    g_free(file);
}

const usp_fxt_record *fxt_file_next(FxtFile *file)
{
    const usp_fxt_record *record =
        file->first ? g_steal_pointer(&file->first) : usp_fxt_read(file->reader);
    if (!record)
        return NULL;
    file->in_nanoseconds = *record;
    file->in_nanoseconds.time = usp_fxt_reader_nanoseconds(file->reader, record->time);
    file->in_nanoseconds.end_time = usp_fxt_reader_nanoseconds(file->reader, record->end_time);
    return &file->in_nanoseconds;
}

uint64_t fxt_file_offset(const FxtFile *file)
{
    return usp_fxt_reader_offset(file->reader);
}

uint64_t fxt_file_size(const FxtFile *file)
{
    return file->size;
}

void fxt_file_show_progress(const FxtFile *file)
{
    progress_bar_show("reading", gzoffset(file->stream), file->size);
}

bool fxt_file_was_whole(const FxtFile *file, GError **error)
{
    int code = -usp_fxt_reader_error(file->reader);
    uint64_t offset = fxt_file_offset(file);
    const char *problem = file->bad_compression ? "the compressed data is corrupt"
                                                : usp_fxt_reader_problem(file->reader);
    const char *kept = offset > 0 ? "; what came before is kept" : "";
    switch (code) {
    case 0:
        return true;
    case EILSEQ:
        return FAIL(error, code, "%s is not an FXT file (%s); `unspool record` makes one",
                    file->path, problem);
    case ENODATA:
        return FAIL(error, code, "%s is cut short at offset %" PRIu64 "%s", file->path, offset,
                    kept);
    case EBADMSG:
    case EFBIG:
        return FAIL(error, code, "%s is %s at offset %" PRIu64 " (%s)%s", file->path,
                    code == EFBIG ? "beyond the reader's limits" : "damaged", offset, problem,
                    kept);
    default:
        return FAIL(error, code, "cannot read %s: %s%s", file->path, g_strerror(code), kept);
    }
}
