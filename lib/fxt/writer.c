/*
 * A record is written in three steps: check it, so that a refusal leaves no trace; define the
 * strings and the thread that it refers to, which are records of their own; then append it.
 *
 * Names go through the string table. String values seldom repeat, so they are inline, unless the
 * record would outgrow the format's 32 KB.
 */
#include "fxt/writer.h"

#include <errno.h>
#include <stdlib.h>

#include "fxt/text.h"
#include "sys/manners.h"

enum {
    MAX_FIXED_WORDS = 4, /* of any record that has arguments */
    MAX_INLINE_WORDS = FXT_MAX_WORDS - MAX_FIXED_WORDS - 2 * USP_FXT_MAX_ARGS,
    MAX_BLOB_PIECE = (FXT_MAX_WORDS - 1) * FXT_WORD,
};

/* The string references of a record's arguments. */
struct arg_references {
    uint16_t names[USP_FXT_MAX_ARGS], values[USP_FXT_MAX_ARGS];
};

int usp_fxt_writer_flush(usp_fxt_writer *writer)
{
    size_t size = (writer->at - writer->buffer) * FXT_WORD;
    if (size > 0 && !writer->error)
        writer->error = writer->sink(writer->context, writer->buffer, size);
    writer->at = writer->buffer;
    return writer->error;
}

static inline void put_word(usp_fxt_writer *writer, uint64_t word)
{
    *writer->at++ = word;
}

/* Makes room for the largest record, and keeps a word for its header. */
static inline void open_record(usp_fxt_writer *writer)
{
    if (writer->buffer + FXT_WRITER_WORDS - writer->at < FXT_MAX_WORDS)
        usp_fxt_writer_flush(writer);
    writer->record = writer->at++;
}

static inline void close_record(usp_fxt_writer *writer, enum fxt_record_type type, uint64_t fields)
{
    *writer->record = type | (uint64_t)(writer->at - writer->record) << 4 | fields;
}

/* Appends a string, cut to the limit and padded. Returns its size. */
static uint64_t put_string(usp_fxt_writer *writer, usp_fxt_string string, size_t limit)
{
    char *bytes = (char *)writer->at;
    size_t size = fxt_copy_text(bytes, string.bytes, string.size, limit);
    memset(bytes + size, 0, -size % FXT_WORD);
    writer->at += fxt_words_for(size);
    return size;
}

static uint64_t string_slot(usp_fxt_writer *writer, usp_fxt_string string)
{
    if (string.size == 0)
        return 0;
    bool is_new;
    uint64_t slot = usp_fxt_strings_slot(&writer->strings, string, &is_new);
    if (is_new) {
        open_record(writer);
        uint64_t size = put_string(writer, string, USP_FXT_MAX_STRING);
        close_record(writer, FXT_STRING, slot << 16 | size << 32);
    }
    return slot;
}

/* Thread ids are mostly consecutive, so that the remainder alone spreads them over the slots. */
static uint64_t thread_slot(usp_fxt_writer *writer, uint64_t pid, uint64_t tid)
{
    uint64_t slot = 1 + tid % (FXT_THREAD_SLOTS - 1);
    struct fxt_thread *thread = &writer->threads[slot];
    if (!thread->defined || thread->pid != pid || thread->tid != tid) {
        *thread = (struct fxt_thread){pid, tid, true};
        open_record(writer);
        put_word(writer, pid);
        put_word(writer, tid);
        close_record(writer, FXT_THREAD, slot << 16);
    }
    return slot;
}

static bool value_is_valid(const usp_fxt_arg *arg)
{
    if (arg->type == USP_FXT_INT32)
        return arg->value.i >= INT32_MIN && arg->value.i <= INT32_MAX;
    if (arg->type == USP_FXT_UINT32)
        return arg->value.u <= UINT32_MAX;
    return (unsigned)arg->type <= USP_FXT_BYTES;
}

/* Checks the arguments, then defines their strings. */
static int prepare_args(usp_fxt_writer *writer, const usp_fxt_record *record,
                        struct arg_references *references)
{
    if (record->arg_count > USP_FXT_MAX_ARGS)
        return -E2BIG;
    size_t room = MAX_INLINE_WORDS;
    for (size_t i = 0; i < record->arg_count; i++) {
        const usp_fxt_arg *arg = &record->args[i];
        bool is_number = arg->type >= USP_FXT_INT32 && arg->type <= USP_FXT_DOUBLE;
        if (!value_is_valid(arg) || (record->type == USP_FXT_COUNTER && !is_number))
            return -EINVAL;
        if (arg->type == USP_FXT_BYTES &&
            __builtin_sub_overflow(room, fxt_words_for(arg->value.s.size), &room))
            return -EMSGSIZE;
    }
    for (size_t i = 0; i < record->arg_count; i++) {
        const usp_fxt_arg *arg = &record->args[i];
        references->names[i] = string_slot(writer, arg->name);
        references->values[i] = 0;
        if (arg->type != USP_FXT_STRING || arg->value.s.size == 0)
            continue;
        size_t size = arg->value.s.size;
        if (size <= USP_FXT_MAX_STRING && fxt_words_for(size) <= room) {
            room -= fxt_words_for(size);
            references->values[i] = FXT_INLINE_STRING | size;
        } else {
            references->values[i] = string_slot(writer, arg->value.s);
        }
    }
    return 0;
}

/* Appends what follows the argument's header, and returns what goes in its top half. */
static uint32_t put_value(usp_fxt_writer *writer, const usp_fxt_arg *arg, uint16_t reference)
{
    switch (arg->type) {
    case USP_FXT_NULL:
        return 0;
    case USP_FXT_INT32:
    case USP_FXT_UINT32:
        return arg->value.u;
    case USP_FXT_BOOL:
        return arg->value.u != 0;
    case USP_FXT_STRING:
        if (reference & FXT_INLINE_STRING)
            put_string(writer, arg->value.s, SIZE_MAX);
        return reference;
    case USP_FXT_BYTES:
        return put_string(writer, arg->value.s, SIZE_MAX);
    default:
        put_word(writer, arg->value.u);
        return 0;
    }
}

static void put_args(usp_fxt_writer *writer, const usp_fxt_record *record,
                     const struct arg_references *references)
{
    for (size_t i = 0; i < record->arg_count; i++) {
        uint64_t *header = writer->at++;
        uint64_t top = put_value(writer, &record->args[i], references->values[i]);
        *header = record->args[i].type | (uint64_t)(writer->at - header) << 4 |
                  (uint64_t)references->names[i] << 16 | top << 32;
    }
}

static int write_event(usp_fxt_writer *writer, const usp_fxt_record *event)
{
    if (event->type == USP_FXT_COMPLETE && event->end_time < event->time)
        return -EINVAL;
    struct arg_references references;
    int error = prepare_args(writer, event, &references);
    if (error)
        return error;
    uint64_t fields = (uint64_t)event->type << 16 | event->arg_count << 20;
    fields |= thread_slot(writer, event->pid, event->tid) << 24;
    fields |= string_slot(writer, event->category) << 32;
    fields |= string_slot(writer, event->name) << 48;

    open_record(writer);
    put_word(writer, event->time);
    put_args(writer, event, &references);
    if (event->type == USP_FXT_COMPLETE)
        put_word(writer, event->end_time);
    else if (fxt_event_has_id(event->type))
        put_word(writer, event->id);
    close_record(writer, FXT_EVENT, fields);
    return 0;
}

static int write_blob(usp_fxt_writer *writer, const usp_fxt_record *blob)
{
    if (blob->kind > UINT8_MAX)
        return -EINVAL;
    uint64_t fields = string_slot(writer, blob->name) << 16 | (uint64_t)blob->kind << 48;
    for (usp_fxt_string rest = blob->data;; rest.bytes += MAX_BLOB_PIECE) {
        uint64_t size = rest.size < MAX_BLOB_PIECE ? rest.size : MAX_BLOB_PIECE;
        open_record(writer);
        put_string(writer, (usp_fxt_string){rest.bytes, size}, SIZE_MAX);
        close_record(writer, FXT_BLOB, fields | size << 32);
        rest.size -= size;
        if (rest.size == 0)
            return 0;
    }
}

static int write_object(usp_fxt_writer *writer, const usp_fxt_record *object)
{
    bool of_kernel = object->type == USP_FXT_KERNEL_OBJECT;
    if (of_kernel && object->kind > UINT8_MAX)
        return -EINVAL;
    struct arg_references references;
    int error = prepare_args(writer, object, &references);
    if (error)
        return error;
    uint64_t fields = string_slot(writer, object->name) << 24 | (uint64_t)object->arg_count << 40;

    open_record(writer);
    put_word(writer, object->id);
    if (of_kernel)
        fields |= (uint64_t)object->kind << 16;
    else
        put_word(writer, object->pid);
    put_args(writer, object, &references);
    close_record(writer, of_kernel ? FXT_KERNEL_OBJECT : FXT_USERSPACE_OBJECT, fields);
    return 0;
}

static int write_scheduling(usp_fxt_writer *writer, const usp_fxt_record *record)
{
    bool is_switch = record->type == USP_FXT_CONTEXT_SWITCH;
    if (is_switch && record->kind > USP_FXT_THREAD_DEAD)
        return -EINVAL;
    struct arg_references references;
    int error = prepare_args(writer, record, &references);
    if (error)
        return error;
    uint64_t fields = record->arg_count << 16 | (uint64_t)record->cpu << 20 |
                      (uint64_t)(is_switch ? FXT_CONTEXT_SWITCH : FXT_WAKEUP) << 60;

    open_record(writer);
    put_word(writer, record->time);
    put_word(writer, record->tid);
    if (is_switch) {
        fields |= (uint64_t)record->kind << 36;
        put_word(writer, record->id);
    }
    put_args(writer, record, &references);
    close_record(writer, FXT_SCHEDULING, fields);
    return 0;
}

static int write_log(usp_fxt_writer *writer, const usp_fxt_record *log)
{
    uint64_t thread = thread_slot(writer, log->pid, log->tid);
    open_record(writer);
    put_word(writer, log->time);
    uint64_t size = put_string(writer, log->data, USP_FXT_MAX_STRING);
    close_record(writer, FXT_LOG, size << 16 | thread << 32);
    return 0;
}

static int write_tick_rate(usp_fxt_writer *writer, uint64_t rate)
{
    if (rate == 0)
        return -EINVAL;
    open_record(writer);
    put_word(writer, rate);
    close_record(writer, FXT_INITIALIZATION, 0);
    return 0;
}

/* Checks that the provider is known, or makes it so if this record introduces it. */
static int meet_provider(usp_fxt_writer *writer, const usp_fxt_record *record)
{
    for (size_t i = 0; i < writer->provider_count; i++)
        if (writer->providers[i] == record->id)
            return 0;
    if (record->type != USP_FXT_PROVIDER || record->id > UINT32_MAX)
        return -EINVAL;
    USP_KEEP_ERRNO;
    uint32_t *more = realloc(writer->providers, (writer->provider_count + 1) * sizeof *more);
    if (!more)
        return -ENOMEM;
    more[writer->provider_count++] = record->id;
    writer->providers = more;
    return 0;
}

static int write_provider(usp_fxt_writer *writer, const usp_fxt_record *record)
{
    bool is_event = record->type == USP_FXT_PROVIDER_EVENT;
    int error = is_event && record->kind > 0xf ? -EINVAL : meet_provider(writer, record);
    if (error)
        return error;
    uint64_t fields = record->id << 20;
    open_record(writer);
    if (is_event) {
        fields |= FXT_PROVIDER_EVENT << 16 | (uint64_t)record->kind << 52;
    } else {
        /* Each provider has its own tables. Defining entries anew is right in any of them. */
        usp_fxt_strings_clear(&writer->strings);
        memset(writer->threads, 0, sizeof writer->threads);
        fields |= record->type == USP_FXT_PROVIDER_SECTION
                      ? FXT_PROVIDER_SECTION << 16
                      : FXT_PROVIDER_INFO << 16 |
                            put_string(writer, record->name, FXT_MAX_PROVIDER_NAME) << 52;
    }
    close_record(writer, FXT_METADATA, fields);
    return 0;
}

static int write_record(usp_fxt_writer *writer, const usp_fxt_record *record)
{
    switch (record->type) {
    case USP_FXT_BLOB:
        return write_blob(writer, record);
    case USP_FXT_USERSPACE_OBJECT:
    case USP_FXT_KERNEL_OBJECT:
        return write_object(writer, record);
    case USP_FXT_CONTEXT_SWITCH:
    case USP_FXT_WAKEUP:
        return write_scheduling(writer, record);
    case USP_FXT_LOG:
        return write_log(writer, record);
    case USP_FXT_PROVIDER:
    case USP_FXT_PROVIDER_SECTION:
    case USP_FXT_PROVIDER_EVENT:
        return write_provider(writer, record);
    case USP_FXT_TICK_RATE:
        return write_tick_rate(writer, record->id);
    default:
        return (unsigned)record->type <= USP_FXT_FLOW_END ? write_event(writer, record) : -EINVAL;
    }
}

__attribute__((flatten)) int usp_fxt_write(usp_fxt_writer *writer, const usp_fxt_record *record)
{
    usp_fxt_strings_next_record(&writer->strings);
    int error = write_record(writer, record);
    return writer->error ? writer->error : error;
}

/* The size of the record at `bytes` if it is whole and stands alone, or else 0. */
static size_t standalone_size(const char *bytes, size_t available)
{
    uint64_t header;
    if (available < FXT_WORD)
        return 0;
    memcpy(&header, bytes, FXT_WORD);
    size_t words = fxt_record_words(header);
    if (words == 0 || words > FXT_MAX_WORDS || words > available / FXT_WORD ||
        fxt_bits(header, 0, 3) <= FXT_THREAD)
        return 0;
    const struct fxt_tables none = {0};
    struct fxt_decoded decoded;
    return usp_fxt_decode(bytes, &none, &decoded) == FXT_DECODED_DAMAGED ? 0 : words * FXT_WORD;
}

int usp_fxt_write_encoded(usp_fxt_writer *writer, const void *records, size_t size)
{
    const char *bytes = records;
    for (size_t offset = 0, step; offset < size; offset += step) {
        step = standalone_size(bytes + offset, size - offset);
        if (step == 0)
            return -EINVAL;
    }
    for (size_t offset = 0, words; offset < size; offset += words * FXT_WORD) {
        open_record(writer);
        memcpy(writer->record, bytes + offset, FXT_WORD);
        words = fxt_record_words(*writer->record);
        memcpy(writer->record, bytes + offset, words * FXT_WORD);
        writer->at = writer->record + words;
    }
    return writer->error;
}

void usp_fxt_writer_init(usp_fxt_writer *zeroed, usp_fxt_sink *sink, void *context)
{
    zeroed->sink = sink;
    zeroed->context = context;
    zeroed->at = zeroed->buffer;
    put_word(zeroed, FXT_MAGIC);
}

usp_fxt_writer *usp_fxt_writer_new(usp_fxt_sink *sink, void *context)
{
    usp_fxt_writer *writer = calloc(1, sizeof *writer);
    if (writer)
        usp_fxt_writer_init(writer, sink, context);
    return writer;
}

int usp_fxt_writer_free(usp_fxt_writer *writer)
{
    if (!writer)
        return 0;
    int error = usp_fxt_writer_flush(writer);
    free(writer->providers);
    free(writer);
    return error;
}
