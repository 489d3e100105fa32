/* Reads an FXT file, plain or gzipped, and puts its faults into words. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include <unspool/fxt.h>

typedef struct fxt_file FxtFile;

/* "-" is standard input. Fails if the file cannot be opened or is not FXT. */
FxtFile *fxt_file_open(const char *path, GError **error);
void fxt_file_close(FxtFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FxtFile, fxt_file_close)

/* The next record, with its times in nanoseconds, valid until the next call; or NULL. */
const usp_fxt_record *fxt_file_next(FxtFile *file);

static inline bool fxt_string_is(usp_fxt_string string, const char *text)
{
    return string.size == strlen(text) && memcmp(string.bytes, text, string.size) == 0;
}

/* Where the last record starts, in the uncompressed file. */
uint64_t fxt_file_offset(const FxtFile *file);

/* On disk, when it was opened; or 0 if that is unknown. */
uint64_t fxt_file_size(const FxtFile *file);

/* Moves the bar of base/progress_bar.h. It takes a system call. */
void fxt_file_show_progress(const FxtFile *file);

/*
 * After the last record: whether the whole file was read. If not, the error says why, in words fit
 * for a warning, since the records before the fault are good. Its code is ENODATA for a file that
 * was merely cut short.
 */
bool fxt_file_was_whole(const FxtFile *file, GError **error);
