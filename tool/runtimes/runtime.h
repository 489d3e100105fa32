/*
 * All that the rest of the tool may ask of a runtime. Each has a folder that defines one of these,
 * and a row in runtimes.c. Every member but the name is optional.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "runtimes/terms.h"

struct elf_image;
struct module;
struct source;
struct source_type;

#define VERSION(major, minor) ((major)*1000 + (minor))
#define EITHER_WAY "launched or attached"

enum {
    NO_VERSION = -1
};

struct runtime {
    const char *name;

    /* Which versions are read. A recording and `doctor` both go by these. */
    const char *program, *version_option;
    const char *banner; /* a pattern for what those print, which ends where the version begins */
    bool counts_minor;  /* its releases differ in their second number */
    struct {
        int oldest, newest;
    } known[3];          /* none if nothing that is read depends on the version */
    const char *refusal; /* what follows the name and number of any other version */
    const char *reach;   /* in a version that is known */
    const char *example; /* a command that gets such a version */
    int run_on_arm64[2]; /* if any: the user is told there that other versions are untested */
    bool is_unported;    /* no version is read on this architecture (unported.h) */

    /* Recognises it in a process, and walks and names its frames. */
    const struct source_type *source;
    const struct source_type *heap_source; /* its heap and allocator, if `source` has neither */

    /*
     * For one that is compiled ahead of time: what a file's own tables say of its code, as a module
     * that overrules the file wherever it has a function. NULL if it has none. Both outlive it.
     */
    struct module *(*open_tables)(const struct elf_image *image, struct module *file);

    /*
     * For an interpreter of which no version is read, so that `refusal` follows its bare name:
     * appends the struct range of each part of a file that is on the stack while it interprets.
     */
    void (*find_unread_code)(struct module *file, GArray *ranges);

    /* Names. `is_generated` is for a JIT's, and for those of a file that has the marker. */
    const char *marker; /* a prefix of some symbol in the files that its compiler writes */
    char *(*demangle)(const char *symbol, bool is_generated); /* NULL unless it is one of its own */
    void (*tidy_symbol)(char *symbol, bool is_generated);     /* before anyone demangles it */
    void (*tidy_name)(char *name);                            /* after, and from DWARF */
    const char *run_specific; /* a pattern for parts of names that differ from run to run */

    const struct terms *terms;

    /* Where its own sources are, below the folder that it is installed in. */
    const char *shipped_sources;

    /* Where projects keep files that it names by their package alone. Ending with NULL. */
    const char *const *project_sources;

    /* What it needs among the words of its command. */
    GStrv (*add_option)(char **command); /* NULL unless the command plainly starts it */
    const char *option;
};

/* Ending with NULL. */
extern const struct runtime *const runtimes[];

#define FOR_EACH_RUNTIME(runtime) \
    for (const struct runtime *const *row = runtimes, *runtime; (runtime = *row); row++)

/* The "MAJOR" or "MAJOR.MINOR" after the last match of a pattern, or NO_VERSION. */
int version_after(const char *pattern, const char *text);

char *runtime_spell_version(const struct runtime *runtime, int version);

/* What to tell the user of a version, or NULL if it is read. */
char *runtime_refusal(const struct runtime *runtime, int version);

/* False, after a notice, unless the version is read. */
bool runtime_admits(const struct runtime *runtime, int version, struct source *source);
