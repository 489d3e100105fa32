/* Turns the words of one record into a usp_fxt_record, trusting none of them. */
#pragma once

#include "fxt/format.h"

struct fxt_thread {
    uint64_t pid, tid;
    bool defined;
};

/* What a provider's records can refer to. A slot that was never set has NULL bytes. */
struct fxt_tables {
    usp_fxt_string *strings;
    size_t string_count;
    struct fxt_thread *threads; /* FXT_THREAD_SLOTS of them, or NULL */
};

enum fxt_decoded_as {
    FXT_DECODED_RECORD,
    FXT_DECODED_STRING, /* a table entry: the record's id is the slot, and its data the string */
    FXT_DECODED_THREAD, /* a table entry: the record's id is the slot */
    FXT_DECODED_UNKNOWN,
    FXT_DECODED_DAMAGED,
};

struct fxt_decoded {
    usp_fxt_record record;
    usp_fxt_arg args[USP_FXT_MAX_ARGS];
    const char *problem;
};

/* `bytes` holds at least as many words as its header claims, which is one or more. */
enum fxt_decoded_as usp_fxt_decode(const char *bytes, const struct fxt_tables *tables,
                                   struct fxt_decoded *decoded);
