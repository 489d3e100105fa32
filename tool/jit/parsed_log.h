/* A forebear's perf map or jitdump, parsed once for all the processes that were forked from it. */
#pragma once

#include <sys/stat.h>

#include "jit/jitdump_format.h"

/* An entry. Whether it says anything of a child depends on when that was forked. */
struct claim {
    struct range range;
    uint64_t time;    /* on the writer's CLOCK_MONOTONIC, or 0 */
    uint64_t read_at; /* on ours */
    struct announced *function;
};

struct parsed_log {
    int fd;
    bool is_jitdump;
    bool is_refused;      /* it has not been read to its end, where any claim may have a rival */
    uint64_t modified_at; /* as of the last read */
    GArray *claims;       /* in the file's order */

    unsigned users;
    bool is_rewritten;
    struct stat checked; /* when a user last came, and that was found out */
    uint64_t offset;
    uint32_t digest; /* of all that has been read */
    GByteArray *unparsed;
    struct jitdump_parser parser;
    GHashTable *latest; /* a start to the last function there, for moves */
};

/* Takes the descriptor. `common` is where the logs are kept, and outlasts their users. */
struct parsed_log *parsed_log_open(GData **common, int fd, bool is_jitdump);
void parsed_log_close(GData **common, struct parsed_log *log);

/* Adds what has been written since the last time. */
void parsed_log_read(struct parsed_log *log);
