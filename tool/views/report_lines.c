/* Source code with its samples. The counts need only the recording; the text needs the file. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "views/amounts.h"
#include "views/columns.h"
#include "views/method_totals.h"
#include "views/report.h"
#include "views/source_file.h"
#include "views/totals.h"

enum {
    CONTEXT = 3,
    HOT_PERCENT = 20 /* of its listing */
};

static bool is_newer(const char *path, const char *than)
{
    struct stat one, other;
    return stat(path, &one) == 0 && stat(than, &other) == 0 && one.st_mtime > other.st_mtime;
}

/* Says which file is shown, or why none is. */
static GPtrArray *open_source(const Profile *profile, const struct listing *listing,
                              const struct source_options *options, FILE *out)
{
    if (!listing->file) {
        fputs("The recording has no lines for this code; debug information would add them.\n", out);
        return NULL;
    }
    g_autofree char *path = source_file_find(profile, listing->file, options->folders);
    GPtrArray *source = path ? source_file_read(path) : NULL;
    g_autofree char *shown = text_printable(source ? path : listing->file, -1);
    fprintf(out, "%s\n", shown);
    if (!source)
        fputs("That file cannot be read here; name its folder with --source to see the text.\n",
              out);
    else if (is_newer(path, options->recording))
        fputs("That file is newer than the recording, so its lines may have moved.\n", out);
    return source;
}

static const char *text_at(const GPtrArray *source, uint64_t line)
{
    return source && line >= 1 && line <= source->len ? source->pdata[line - 1] : NULL;
}

static void print_context(const GPtrArray *source, uint64_t from, uint64_t to, FILE *out)
{
    for (uint64_t line = from; line < to && text_at(source, line); line++)
        fprintf(out, "%17s %6" PRIu64 "  %s\n", "", line, text_at(source, line));
}

static void print_amounts(enum measure measure, uint64_t self, uint64_t total, FILE *out)
{
    fprintf(out, "%8s %8s ", self ? amount_of(measure, self).text : "",
            amount_of(measure, total).text);
}

static void print_line(enum measure measure, const struct listing *listing,
                       const struct line_total *row, const GPtrArray *source, FILE *out)
{
    const char *text = text_at(source, row->line);
    bool is_hot = share(row->total, listing->total) >= HOT_PERCENT;
    fputs(is_hot ? styled(out, STYLE_BOLD) : "", out);
    print_amounts(measure, row->self, row->total, out);
    if (row->line)
        fprintf(out, "%6u%s%s", row->line, text ? "  " : "", text ? text : "");
    else
        fprintf(out, "%6s", "?");
    fprintf(out, "%s\n", styled(out, STYLE_PLAIN));
}

static void print_listing(const Profile *profile, const struct listing *listing,
                          const struct source_options *options, FILE *out)
{
    fprintf(out, "%s%s%s: %s (%.1f%%), %s of them its own\n", styled(out, STYLE_BOLD),
            listing->function, styled(out, STYLE_PLAIN),
            amount_with_unit(profile->measure, listing->total).text,
            share(listing->total, profile_weight(profile)),
            amount_of(profile->measure, listing->self).text);
    g_autoptr(GPtrArray) source = open_source(profile, listing, options, out);
    if (!listing->file)
        return;
    fprintf(out, "%8s %8s %6s\n", "self", "total", "line");
    uint64_t next = 0; /* the line after the last that had samples */
    for (guint i = 0; i < listing->lines->len; i++) {
        const struct line_total *row = &g_array_index(listing->lines, struct line_total, i);
        uint64_t from = MAX(row->line, CONTEXT + 1) - CONTEXT;
        if (next && source && from > next + CONTEXT + 1) {
            print_context(source, next, next + CONTEXT, out);
            fprintf(out, "%24s\n", "...");
        } else if (next) {
            from = next;
        }
        print_context(source, from, row->line, out);
        print_line(profile->measure, listing, row, source, out);
        next = row->line ? row->line + UINT64_C(1) : 0;
    }
    print_context(source, next, next + CONTEXT, out);
}

static void print_methods(enum measure measure, const GArray *methods, FILE *out)
{
    fprintf(out, "\n%8s %8s  %s\n", "self", "total", "method");
    for (guint i = 0; i < methods->len; i++) {
        const struct method_total *row = &g_array_index(methods, struct method_total, i);
        print_amounts(measure, row->self, row->total, out);
        fprintf(out, " %s\n", row->signature);
    }
}

void report_lines(const Profile *profile, const GArray *listings,
                  const struct source_options *options, FILE *out)
{
    g_autoptr(GHashTable) methods = method_totals(profile);
    for (guint i = 0; i < listings->len; i++) {
        const struct listing *listing = &g_array_index(listings, struct listing, i);
        fputs(i ? "\n" : "", out);
        print_listing(profile, listing, options, out);
        if (g_hash_table_contains(methods, listing->function))
            print_methods(profile->measure, g_hash_table_lookup(methods, listing->function), out);
        g_hash_table_remove(methods, listing->function);
    }
}
