#include "fxt/decode.h"

/* Reads past the end yield zeros and leave a problem, so that callers check once, at the end. */
struct cursor {
    const char *at, *end;
    const struct fxt_tables *tables;
    const char *problem;
};

static inline void fail(struct cursor *cursor, const char *problem)
{
    if (!cursor->problem)
        cursor->problem = problem;
}

static inline usp_fxt_string take_bytes(struct cursor *cursor, size_t size)
{
    size_t padded = fxt_words_for(size) * FXT_WORD;
    if (padded > (size_t)(cursor->end - cursor->at)) {
        fail(cursor, "the record is too short for its fields");
        return (usp_fxt_string){"", 0};
    }
    usp_fxt_string string = {cursor->at, size};
    cursor->at += padded;
    return string;
}

static inline uint64_t take_word(struct cursor *cursor)
{
    uint64_t word = 0;
    usp_fxt_string bytes = take_bytes(cursor, FXT_WORD);
    if (bytes.size)
        memcpy(&word, bytes.bytes, FXT_WORD);
    return word;
}

static inline usp_fxt_string take_string(struct cursor *cursor, size_t reference)
{
    if (reference & FXT_INLINE_STRING)
        return take_bytes(cursor, reference - FXT_INLINE_STRING);
    if (reference != 0) {
        const struct fxt_tables *tables = cursor->tables;
        if (reference < tables->string_count && tables->strings[reference].bytes)
            return tables->strings[reference];
        fail(cursor, "a string is not in the table");
    }
    return (usp_fxt_string){"", 0};
}

static inline struct fxt_thread take_thread(struct cursor *cursor, size_t reference)
{
    struct fxt_thread thread = {0};
    if (reference == 0) {
        thread.pid = take_word(cursor);
        thread.tid = take_word(cursor);
    } else if (cursor->tables->threads && cursor->tables->threads[reference].defined) {
        thread = cursor->tables->threads[reference];
    } else {
        fail(cursor, "a thread is not in the table");
    }
    return thread;
}

static inline void take_time_and_thread(struct cursor *cursor, size_t reference,
                                        usp_fxt_record *record)
{
    record->time = take_word(cursor);
    struct fxt_thread thread = take_thread(cursor, reference);
    record->pid = thread.pid;
    record->tid = thread.tid;
}

static void take_value(struct cursor *cursor, uint64_t header, usp_fxt_arg *arg)
{
    switch (arg->type) {
    case USP_FXT_NULL:
        arg->value.u = 0;
        break;
    case USP_FXT_INT32:
        arg->value.i = (int32_t)fxt_bits(header, 32, 63);
        break;
    case USP_FXT_UINT32:
        arg->value.u = fxt_bits(header, 32, 63);
        break;
    case USP_FXT_BOOL:
        arg->value.u = fxt_bits(header, 32, 32);
        break;
    case USP_FXT_STRING:
        arg->value.s = take_string(cursor, fxt_bits(header, 32, 47));
        break;
    case USP_FXT_BYTES:
        arg->value.s = take_bytes(cursor, fxt_bits(header, 32, 63));
        break;
    default:
        arg->value.u = take_word(cursor);
    }
}

/* Returns whether the argument is of a known type. */
static bool take_arg(struct cursor *cursor, usp_fxt_arg *arg)
{
    uint64_t header = take_word(cursor);
    size_t words = fxt_bits(header, 4, 15);
    if (words == 0) {
        fail(cursor, "an argument has no size");
        return false;
    }
    usp_fxt_string body = take_bytes(cursor, (words - 1) * FXT_WORD);
    if (fxt_bits(header, 0, 3) > USP_FXT_BYTES)
        return false;

    struct cursor inside = {body.bytes, body.bytes + body.size, cursor->tables, cursor->problem};
    arg->type = fxt_bits(header, 0, 3);
    arg->name = take_string(&inside, fxt_bits(header, 16, 31));
    take_value(&inside, header, arg);
    cursor->problem = inside.problem;
    return true;
}

static inline void take_args(struct cursor *cursor, size_t count, struct fxt_decoded *decoded)
{
    for (size_t i = 0; i < count; i++)
        decoded->record.arg_count += take_arg(cursor, &decoded->args[decoded->record.arg_count]);
}

static enum fxt_decoded_as take_event(struct cursor *cursor, uint64_t header,
                                      struct fxt_decoded *decoded)
{
    usp_fxt_record *record = &decoded->record;
    if (fxt_bits(header, 16, 19) > USP_FXT_FLOW_END)
        return FXT_DECODED_UNKNOWN;
    record->type = fxt_bits(header, 16, 19);
    take_time_and_thread(cursor, fxt_bits(header, 24, 31), record);
    record->category = take_string(cursor, fxt_bits(header, 32, 47));
    record->name = take_string(cursor, fxt_bits(header, 48, 63));
    take_args(cursor, fxt_bits(header, 20, 23), decoded);
    if (record->type == USP_FXT_COMPLETE)
        record->end_time = take_word(cursor);
    else if (fxt_event_has_id(record->type))
        record->id = take_word(cursor);
    return FXT_DECODED_RECORD;
}

static enum fxt_decoded_as take_metadata(struct cursor *cursor, uint64_t header,
                                         usp_fxt_record *record)
{
    record->id = fxt_bits(header, 20, 51);
    switch (fxt_bits(header, 16, 19)) {
    case FXT_PROVIDER_INFO:
        record->type = USP_FXT_PROVIDER;
        record->name = take_bytes(cursor, fxt_bits(header, 52, 59));
        return FXT_DECODED_RECORD;
    case FXT_PROVIDER_SECTION:
        record->type = USP_FXT_PROVIDER_SECTION;
        return FXT_DECODED_RECORD;
    case FXT_PROVIDER_EVENT:
        record->type = USP_FXT_PROVIDER_EVENT;
        record->kind = fxt_bits(header, 52, 55);
        return FXT_DECODED_RECORD;
    default:
        return FXT_DECODED_UNKNOWN;
    }
}

static enum fxt_decoded_as take_scheduling(struct cursor *cursor, uint64_t header,
                                           struct fxt_decoded *decoded)
{
    usp_fxt_record *record = &decoded->record;
    uint64_t subtype = fxt_bits(header, 60, 63);
    if (subtype > FXT_WAKEUP)
        return FXT_DECODED_UNKNOWN;
    record->type = subtype == FXT_WAKEUP ? USP_FXT_WAKEUP : USP_FXT_CONTEXT_SWITCH;
    record->time = take_word(cursor);
    if (subtype == FXT_OLD_CONTEXT_SWITCH) {
        record->cpu = fxt_bits(header, 16, 23);
        record->kind = fxt_bits(header, 24, 27);
        record->tid = take_thread(cursor, fxt_bits(header, 28, 35)).tid;
        record->id = take_thread(cursor, fxt_bits(header, 36, 43)).tid;
        return FXT_DECODED_RECORD;
    }
    record->cpu = fxt_bits(header, 20, 35);
    record->tid = take_word(cursor);
    if (subtype == FXT_CONTEXT_SWITCH) {
        record->kind = fxt_bits(header, 36, 39);
        record->id = take_word(cursor);
    }
    take_args(cursor, fxt_bits(header, 16, 19), decoded);
    return FXT_DECODED_RECORD;
}

static void take_object(struct cursor *cursor, uint64_t header, struct fxt_decoded *decoded)
{
    usp_fxt_record *record = &decoded->record;
    size_t kind_or_process = fxt_bits(header, 16, 23);
    record->id = take_word(cursor);
    if (fxt_bits(header, 0, 3) == FXT_KERNEL_OBJECT) {
        record->type = USP_FXT_KERNEL_OBJECT;
        record->kind = kind_or_process;
    } else {
        record->type = USP_FXT_USERSPACE_OBJECT;
        /* Inline, this thread reference is a process id alone. */
        record->pid =
            kind_or_process ? take_thread(cursor, kind_or_process).pid : take_word(cursor);
    }
    record->name = take_string(cursor, fxt_bits(header, 24, 39));
    take_args(cursor, fxt_bits(header, 40, 43), decoded);
}

static enum fxt_decoded_as take_record(struct cursor *cursor, uint64_t header,
                                       struct fxt_decoded *decoded)
{
    usp_fxt_record *record = &decoded->record;
    switch (fxt_bits(header, 0, 3)) {
    case FXT_EVENT:
        return take_event(cursor, header, decoded);
    case FXT_METADATA:
        return take_metadata(cursor, header, record);
    case FXT_SCHEDULING:
        return take_scheduling(cursor, header, decoded);
    case FXT_STRING:
        record->id = fxt_bits(header, 16, 30);
        record->data = take_bytes(cursor, fxt_bits(header, 32, 46));
        return FXT_DECODED_STRING;
    case FXT_THREAD:
        record->id = fxt_bits(header, 16, 23);
        record->pid = take_word(cursor);
        record->tid = take_word(cursor);
        return FXT_DECODED_THREAD;
    case FXT_INITIALIZATION:
        record->type = USP_FXT_TICK_RATE;
        record->id = take_word(cursor);
        if (record->id == 0)
            fail(cursor, "the tick rate is zero");
        return FXT_DECODED_RECORD;
    case FXT_BLOB:
        record->type = USP_FXT_BLOB;
        record->kind = fxt_bits(header, 48, 55);
        record->name = take_string(cursor, fxt_bits(header, 16, 31));
        record->data = take_bytes(cursor, fxt_bits(header, 32, 46));
        return FXT_DECODED_RECORD;
    case FXT_USERSPACE_OBJECT:
    case FXT_KERNEL_OBJECT:
        take_object(cursor, header, decoded);
        return FXT_DECODED_RECORD;
    case FXT_LOG:
        record->type = USP_FXT_LOG;
        take_time_and_thread(cursor, fxt_bits(header, 32, 39), record);
        record->data = take_bytes(cursor, fxt_bits(header, 16, 30));
        return FXT_DECODED_RECORD;
    default:
        return FXT_DECODED_UNKNOWN;
    }
}

/* Field by field: for a whole struct GCC emits `rep stos`, which halves the reader's speed. */
static void clear(struct fxt_decoded *decoded)
{
    usp_fxt_record *record = &decoded->record;
    record->kind = record->cpu = 0;
    record->time = record->end_time = record->pid = record->tid = record->id = 0;
    record->category = record->name = record->data = (usp_fxt_string){"", 0};
    record->args = decoded->args;
    record->arg_count = 0;
}

/* Flattened, so that the cursor lives in registers. */
__attribute__((flatten)) enum fxt_decoded_as
usp_fxt_decode(const char *bytes, const struct fxt_tables *tables, struct fxt_decoded *decoded)
{
    uint64_t header;
    memcpy(&header, bytes, FXT_WORD);
    struct cursor cursor = {bytes + FXT_WORD, bytes + fxt_record_words(header) * FXT_WORD, tables};
    clear(decoded);
    enum fxt_decoded_as result = take_record(&cursor, header, decoded);
    decoded->problem = cursor.problem;
    return cursor.problem ? FXT_DECODED_DAMAGED : result;
}
