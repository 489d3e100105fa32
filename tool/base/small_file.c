#include "base/small_file.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

char *small_file_read(const char *path, size_t most, size_t *size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *bytes = g_malloc0(most + 1);
    *size = fread(bytes, 1, most + 1, file);
    int failure = ferror(file) ? errno : *size > most ? EFBIG : 0;
    fclose(file);
    if (failure)
        g_clear_pointer(&bytes, g_free);
    errno = failure;
    return bytes;
}
