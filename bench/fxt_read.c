/*
 * Reads FXT files with the public reader. Prints, for all of them together: bytes, seconds of CPU,
 * peak memory in KB, and spans ended.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <unspool/fxt.h>

static ptrdiff_t read_file(void *file, void *buffer, size_t size)
{
    return fread(buffer, 1, size, file);
}

/* Not getrusage(), whose peak includes that of the process before its exec. */
static long peak_kilobytes(void)
{
    char line[256];
    long peak = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            peak = strtol(line + 6, NULL, 10);
    fclose(status);
    return peak;
}

int main(int argc, char **argv)
{
    unsigned long bytes = 0, ends = 0;
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file)
            return EXIT_FAILURE;
        usp_fxt_reader *reader = usp_fxt_reader_new(read_file, file);
        for (const usp_fxt_record *record; (record = usp_fxt_read(reader));) {
            ends += record->type == USP_FXT_END;
        }
        if (usp_fxt_reader_error(reader) != 0)
            return EXIT_FAILURE;
        bytes += usp_fxt_reader_offset(reader);
        usp_fxt_reader_free(reader);
        fclose(file);
    }
    printf("%lu %f %ld %lu\n", bytes, (double)clock() / CLOCKS_PER_SEC, peak_kilobytes(), ends);
    return 0;
}
