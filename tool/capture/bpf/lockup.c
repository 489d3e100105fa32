#include "capture/bpf/lockup.h"

#include <glib.h>
#include <linux/version.h>
#include <stdlib.h>
#include <string.h>

#define DEBIAN_MARK " Debian "

static const struct {
    const char *first, *mended;
} affected[] = {{"5.19", "6.1.36"}, {"6.2", "6.3.10"}};

/* A part that is left out is 0. */
static unsigned long parse_version(const char *text)
{
    unsigned long parts[3] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(parts) && g_ascii_isdigit(*text); i++) {
        char *end;
        parts[i] = strtoul(text, &end, 10);
        text = end + (*end == '.');
    }
    return KERNEL_VERSION(parts[0], parts[1], parts[2]);
}

/* Debian's release stays 6.1.0-N. Its package's version, maybe after an epoch, is the true one. */
static unsigned long true_version(const struct utsname *kernel)
{
    unsigned long release = parse_version(kernel->release);
    const char *package = strstr(kernel->version, DEBIAN_MARK);
    if (!package)
        return release;
    package += strlen(DEBIAN_MARK);
    size_t digits = strspn(package, "0123456789");
    unsigned long packaged = parse_version(package[digits] == ':' ? package + digits + 1 : package);
    return packaged >> 8 == release >> 8 ? packaged : release;
}

const char *lockup_mended_in(const struct utsname *kernel)
{
    unsigned long version = true_version(kernel);
    for (size_t i = 0; i < G_N_ELEMENTS(affected); i++)
        if (version >= parse_version(affected[i].first) &&
            version < parse_version(affected[i].mended))
            return affected[i].mended;
    return NULL;
}
