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

#include "code/announced.h"
#include "code/source.h"
#include "process/own_files.h"

#define UNDATED 0

struct journal;

/*
 * Reads the whole entries at the start of the bytes, and returns their size. It is given the rest
 * again when more has been written. `offset` is where in the file the bytes start.
 */
typedef size_t journal_parser(struct journal *journal, const uint8_t *bytes, size_t size,
                              uint64_t offset);

struct journal {
    struct source source;
    struct identity identity;
    journal_parser *parse;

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
bool journal_init(struct journal *journal, journal_parser *parse);

/* Takes the descriptor. What the previous file said holds until it is contradicted. */
void journal_use_file(struct journal *journal, int fd);

/* Opens one of the process's files by its path or, if asked, among those that it holds open. */
void journal_open_file(struct journal *journal, const char *path, bool may_be_held);

void journal_read(struct journal *journal);

/* For the parser. The first takes the function. A time may be UNDATED. */
void journal_load(struct journal *journal, uint64_t time, uint64_t start,
                  struct announced *function);
void journal_move(struct journal *journal, uint64_t time, uint64_t from, uint64_t to);

/* The journal that announced some code, or NULL. The code's module is then a struct announced. */
struct journal *journal_of(const struct code *code);

/* The function that starts at an address by the latest word, with its name; or NULL. */
const struct announced *journal_latest(struct journal *journal, uint64_t start);

/* For struct source_type. */
void journal_advance(struct source *source);
void journal_search(struct source *source, uint64_t address);
void journal_close(struct source *source);
