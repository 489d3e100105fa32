/*
 * What jitdumps and perf maps have in common: a growing file that announces functions, each of
 * which holds its addresses until another is announced there.
 *
 * A copied stack is unwound late, when the file may already tell of the next owner of an address.
 * So what is read waits in a queue, and takes effect when the samples reach its time. An entry
 * without a time was written between two reads of the file. If it takes over from another, samples
 * between those reads could belong to either, and are labelled.
 *
 * That assumes that a function is in the file before it runs. Once a writer shows that it buffers,
 * a name is kept only for as long as the function's first instructions stay the same.
 */
#pragma once

#include "code/source.h"
#include "jit/announced.h"
#include "process/own_files.h"

#define UNDATED 0

struct jit_log;

/*
 * Reads the whole entries at the start of the bytes, and returns their size. It is given the rest
 * again when more has been written. `offset` is where in the file the bytes start.
 */
typedef size_t jit_log_parser(struct jit_log *jit_log, const uint8_t *bytes, size_t size,
                              uint64_t offset);

struct jit_log {
    struct source source;
    struct identity identity;
    jit_log_parser *parse;

    int fd;           /* -1 until there is a file */
    struct stat seen; /* at the last read */
    uint64_t offset;  /* of the first byte not yet read */
    GByteArray *unparsed;
    uint8_t tail[64]; /* the last bytes read, which change if the file is written anew */

    uint64_t previous_read, this_read, changed_at;
    bool is_buffered, has_overflowed;
    bool is_refused; /* by the parser, until the file is written anew */
    GQueue queue;
    GTree *holdings;
};

/* False if the process is gone. */
bool jit_log_init(struct jit_log *jit_log, jit_log_parser *parse);

/* Takes the descriptor. What the previous file said holds until it is contradicted. */
void jit_log_use_file(struct jit_log *jit_log, int fd);

/* Opens one of the process's files by its path or, if asked, among those that it holds open. */
void jit_log_open_file(struct jit_log *jit_log, const char *path, bool may_be_held);

void jit_log_read(struct jit_log *jit_log);

/* For the parser. The first takes the function. A time may be UNDATED. */
void jit_log_load(struct jit_log *jit_log, uint64_t time, uint64_t start,
                  struct announced *function);
void jit_log_move(struct jit_log *jit_log, uint64_t time, uint64_t from, uint64_t to);

/* For struct source_type. */
void jit_log_advance(struct source *source);
void jit_log_search(struct source *source, uint64_t address);
void jit_log_close(struct source *source);
