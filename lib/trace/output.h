/* A file that the program writes its own trace to. Safe in a signal handler. */
#pragma once

#include "fxt/writer.h"
#include "sys/sys.h"

/* Starts out zeroed, and is too large for a stack. */
struct output {
    int fd;
    struct usp_file_id file;
    usp_fxt_writer writer;
};

/* Creates the file, and names this process in it. */
int usp_output_open(struct output *output, const char *path);

/* Writes nothing more, so flush the writer first. */
void usp_output_close(struct output *output);
