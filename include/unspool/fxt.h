/*
 * The Fuchsia trace format (FXT): a writer and a streaming reader. See docs/fxt.md.
 *
 * Both deal in usp_fxt_record, so whatever is read can be written again. The format's string and
 * thread tables are kept out of sight. Neither does any I/O of its own, and each object may be
 * used by one thread at a time. A constructor that has no memory returns NULL and sets errno.
 */
#ifndef UNSPOOL_FXT_H
#define UNSPOOL_FXT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <unspool/api.h>

enum {
    USP_FXT_MAX_ARGS = 15,
    USP_FXT_MAX_STRING = 32000 /* bytes; the writer cuts a longer string and ends it with U+2026 */
};

/* Bytes with a length and no terminator. */
typedef struct usp_fxt_string {
    const char *bytes;
    size_t size;
} usp_fxt_string;

static inline usp_fxt_string usp_fxt_text(const char *text)
{
    usp_fxt_string string = {text, text ? strlen(text) : 0};
    return string;
}

/* The numbers are the format's own. Each comment names the member that holds the value. */
typedef enum usp_fxt_arg_type {
    USP_FXT_NULL = 0,
    USP_FXT_INT32 = 1,   /* i */
    USP_FXT_UINT32 = 2,  /* u */
    USP_FXT_INT64 = 3,   /* i */
    USP_FXT_UINT64 = 4,  /* u */
    USP_FXT_DOUBLE = 5,  /* d */
    USP_FXT_STRING = 6,  /* s */
    USP_FXT_POINTER = 7, /* u */
    USP_FXT_KOID = 8,    /* u: the id of a process, thread or other kernel object */
    USP_FXT_BOOL = 9,    /* u */
    USP_FXT_BYTES = 10   /* s */
} usp_fxt_arg_type;

typedef union usp_fxt_value {
    int64_t i;
    uint64_t u;
    double d;
    usp_fxt_string s;
} usp_fxt_value;

typedef struct usp_fxt_arg {
    usp_fxt_string name;
    usp_fxt_arg_type type;
    usp_fxt_value value;
} usp_fxt_arg;

/* Each comment lists the fields of usp_fxt_record that the type uses. More types may be added. */
typedef enum usp_fxt_type {
    /* Events: time, pid, tid, category, name, args, and what the comment adds. */
    USP_FXT_INSTANT = 0,
    USP_FXT_COUNTER = 1, /* id; each argument is a number, and a series of its own */
    USP_FXT_BEGIN = 2,
    USP_FXT_END = 3,           /* closes the thread's innermost span, and needs no name */
    USP_FXT_COMPLETE = 4,      /* end_time */
    USP_FXT_ASYNC_BEGIN = 5,   /* id */
    USP_FXT_ASYNC_INSTANT = 6, /* id */
    USP_FXT_ASYNC_END = 7,     /* id; repeats the category and name of its beginning */
    USP_FXT_FLOW_BEGIN = 8,    /* id; a flow joins the spans that enclose its events */
    USP_FXT_FLOW_STEP = 9,     /* id */
    USP_FXT_FLOW_END = 10,     /* id */

    USP_FXT_BLOB = 16,             /* name, kind, data; blobs of one name form one stream */
    USP_FXT_USERSPACE_OBJECT = 17, /* pid, id (its address), name, args */
    USP_FXT_KERNEL_OBJECT = 18,    /* kind, id, name, args */
    USP_FXT_CONTEXT_SWITCH = 19,   /* time, cpu, tid (outgoing), kind (its state), id (incoming
                                      thread), args */
    USP_FXT_WAKEUP = 20,           /* time, cpu, tid, args */
    USP_FXT_LOG = 21,              /* time, pid, tid, data */
    USP_FXT_PROVIDER = 22,         /* id, name: what follows is from this new provider */
    USP_FXT_PROVIDER_SECTION = 23, /* id: what follows is from this earlier provider */
    USP_FXT_PROVIDER_EVENT = 24,   /* id, kind */
    USP_FXT_TICK_RATE = 25         /* id: the provider's ticks per second, 10^9 until set */
} usp_fxt_type;

/* Values of a record's `kind`. */
enum {
    USP_FXT_BLOB_RAW = 1,
    USP_FXT_BLOB_LAST_BRANCH = 2,
    USP_FXT_BLOB_PERFETTO = 3,

    USP_FXT_OBJECT_PROCESS = 1,
    USP_FXT_OBJECT_THREAD = 2,

    USP_FXT_THREAD_NEW = 0,
    USP_FXT_THREAD_RUNNING = 1,
    USP_FXT_THREAD_SUSPENDED = 2,
    USP_FXT_THREAD_BLOCKED = 3,
    USP_FXT_THREAD_DYING = 4,
    USP_FXT_THREAD_DEAD = 5,

    USP_FXT_PROVIDER_BUFFER_FULL = 0
};

/* The writer ignores the fields that a type does not use, and the reader zeroes them. */
typedef struct usp_fxt_record {
    usp_fxt_type type;
    uint16_t kind;
    uint16_t cpu;
    uint64_t time, end_time; /* in ticks */
    uint64_t pid, tid;
    uint64_t id;
    usp_fxt_string category, name, data;
    const usp_fxt_arg *args;
    size_t arg_count;
} usp_fxt_record;

/* Writing */

typedef struct usp_fxt_writer usp_fxt_writer;

/* Takes all of the bytes, which are always whole records. Returns 0 or a negative errno. */
typedef int usp_fxt_sink(void *context, const void *bytes, size_t size);

USP_API usp_fxt_writer *usp_fxt_writer_new(usp_fxt_sink *sink, void *context);

/* Flushes and frees. Returns what the flush did. Accepts NULL. */
USP_API int usp_fxt_writer_free(usp_fxt_writer *writer);

/* Hands what is buffered to the sink. Once the sink has failed, every call returns its error. */
USP_API int usp_fxt_writer_flush(usp_fxt_writer *writer);

/*
 * Writes one record, or a blob of any size as several. A record that the format cannot express is
 * refused, and the writer stays usable: -E2BIG for too many arguments, -EMSGSIZE for USP_FXT_BYTES
 * arguments that do not fit in 32 KB, and -EINVAL for anything else.
 */
USP_API int usp_fxt_write(usp_fxt_writer *writer, const usp_fxt_record *record);

/*
 * Appends records that are already encoded. They must be whole and stand alone, neither using nor
 * changing tables or providers; otherwise none is written, and the result is -EINVAL.
 */
USP_API int usp_fxt_write_encoded(usp_fxt_writer *writer, const void *records, size_t size);

/* Write the kernel objects that give a process or a thread, real or not, its name. */
USP_API int usp_fxt_name_process(usp_fxt_writer *writer, uint64_t pid, const char *name);
USP_API int usp_fxt_name_thread(usp_fxt_writer *writer, uint64_t pid, uint64_t tid,
                                const char *name);

/* Reading */

typedef struct usp_fxt_reader usp_fxt_reader;

/* Stores up to `size` bytes. Returns how many, 0 at the end, or a negative errno. */
typedef ptrdiff_t usp_fxt_source(void *context, void *buffer, size_t size);

USP_API usp_fxt_reader *usp_fxt_reader_new(usp_fxt_source *source, void *context);
USP_API void usp_fxt_reader_free(usp_fxt_reader *reader);

/*
 * The next record, valid with all that it points to until the next call; or NULL, at the end or
 * at the first fault. Records and arguments of unknown types are skipped.
 */
USP_API const usp_fxt_record *usp_fxt_read(usp_fxt_reader *reader);

/*
 * 0, or why reading stopped early: -EILSEQ (not FXT), -ENODATA (cut short), -EBADMSG (a damaged
 * record), -EFBIG (tables beyond the reader's limits), -ENOMEM, or the source's error.
 */
USP_API int usp_fxt_reader_error(const usp_fxt_reader *reader);

/* The fault as a phrase, such as "a string is not in the table"; NULL if there is none. */
USP_API const char *usp_fxt_reader_problem(const usp_fxt_reader *reader);

/* The offset in bytes of the record that was last returned, or of the fault. */
USP_API uint64_t usp_fxt_reader_offset(const usp_fxt_reader *reader);

/* Converts a time of the record that was last returned, at its provider's tick rate. */
USP_API uint64_t usp_fxt_reader_nanoseconds(const usp_fxt_reader *reader, uint64_t ticks);

#endif
