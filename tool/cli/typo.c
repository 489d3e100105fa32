#include "cli/typo.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_DISTANCE = 2
};

/* How many letters must be added, dropped or changed. */
static size_t edit_distance(const char *typed, const char *name)
{
    size_t length = strlen(name);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (g_ascii_tolower(*typed) != name[i - 1]);
            diagonal = row[i];
            row[i] = MIN(changed, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

void typo_consider(struct typo *typo, const char *candidate)
{
    size_t distance = edit_distance(typo->typed, candidate);
    size_t letters = strlen(typo->typed + strspn(typo->typed, "-"));
    if (distance <= MAX_DISTANCE && distance < letters &&
        (!typo->nearest || distance < typo->distance)) {
        typo->nearest = candidate;
        typo->distance = distance;
    }
}
