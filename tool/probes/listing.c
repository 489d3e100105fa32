#include "probes/listing.h"

#include <jansson.h>

#include "base/text.h"

static const char *const state_names[] = {
    [PROBE_UNKNOWN] = "unknown", [PROBE_DISABLED] = "disabled",
    [PROBE_ENABLED] = "enabled", [PROBE_UNPUBLISHED] = "unpublished",
    [PROBE_HIDDEN] = "hidden",   [PROBE_UNLOADED] = "unloaded",
};

static char *printable(const char *text)
{
    return text ? text_printable(text, -1) : NULL;
}

static void clear_argument(void *data)
{
    struct probe_argument *argument = data;
    g_free(argument->type);
    g_free(argument->name);
}

static void free_probe(void *data)
{
    struct listed_probe *probe = data;
    if (!probe)
        return;
    g_free(probe->provider);
    g_free(probe->name);
    g_free(probe->path);
    g_free(probe->operands);
    g_array_unref(probe->arguments);
    g_free(probe);
}

GPtrArray *listing_new(void)
{
    return g_ptr_array_new_with_free_func(free_probe);
}

struct listed_probe *listing_add(GPtrArray *listing, const char *provider, const char *name,
                                 const char *path)
{
    struct listed_probe *probe = g_new(struct listed_probe, 1);
    *probe = (struct listed_probe){
        .provider = printable(provider),
        .name = printable(name),
        .arguments = g_array_new(false, false, sizeof(struct probe_argument)),
        .sites = 1,
        .path = printable(path),
    };
    g_array_set_clear_func(probe->arguments, clear_argument);
    g_ptr_array_add(listing, probe);
    return probe;
}

void listed_probe_add_argument(struct listed_probe *probe, const char *type, const char *name)
{
    struct probe_argument argument = {printable(type), printable(name)};
    g_array_append_val(probe->arguments, argument);
}

static const struct probe_argument *argument_at(const struct listed_probe *probe, unsigned i)
{
    return &g_array_index(probe->arguments, struct probe_argument, i);
}

static int compare(const void *left, const void *right)
{
    const struct listed_probe *a = *(struct listed_probe *const *)left;
    const struct listed_probe *b = *(struct listed_probe *const *)right;
    int order = strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name) ?: g_strcmp0(a->path, b->path);
    order = order ?: (int)a->state - (int)b->state;
    order = order ?: (int)a->arguments->len - (int)b->arguments->len;
    for (unsigned i = 0; !order && i < a->arguments->len; i++)
        order = strcmp(argument_at(a, i)->type, argument_at(b, i)->type);
    return order;
}

void listing_tidy(GPtrArray *listing)
{
    g_ptr_array_sort(listing, compare);
    struct listed_probe **probes = (struct listed_probe **)listing->pdata;
    unsigned kept = 0;
    for (unsigned i = 0; i < listing->len; i++) {
        struct listed_probe *probe = g_steal_pointer(&probes[i]);
        if (kept > 0 && compare(&probes[kept - 1], &probe) == 0) {
            probes[kept - 1]->sites += probe->sites;
            free_probe(probe);
        } else {
            probes[kept++] = probe;
        }
    }
    g_ptr_array_set_size(listing, kept);
}

enum column {
    NAME,
    STATE,
    ARGUMENTS,
    PATH,
    COLUMNS,
    WIDEST_PADDING = 48, /* so that one long signature does not spread out every row */
};

static char *signature_of(const struct listed_probe *probe)
{
    GString *text = g_string_new("(");
    for (unsigned i = 0; i < probe->arguments->len; i++) {
        const struct probe_argument *argument = argument_at(probe, i);
        const char *gap = argument->name && !g_str_has_suffix(argument->type, "*") ? " " : "";
        g_string_append_printf(text, "%s%s%s%s", i ? ", " : "", argument->type, gap,
                               argument->name ?: "");
    }
    return g_string_free(g_string_append_c(text, ')'), false);
}

void listing_print_table(const GPtrArray *listing, FILE *out)
{
    static const char *const headings[COLUMNS] = {"PROBE", "STATE", "ARGUMENTS", "FILE"};
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (int column = 0; column < COLUMNS; column++)
        g_ptr_array_add(cells, g_strdup(headings[column]));
    for (unsigned i = 0; i < listing->len; i++) {
        const struct listed_probe *probe = listing->pdata[i];
        g_ptr_array_add(cells, g_strconcat(probe->provider, ":", probe->name, NULL));
        g_ptr_array_add(cells, g_strdup(probe->state ? state_names[probe->state] : "-"));
        g_ptr_array_add(cells, signature_of(probe));
        g_ptr_array_add(cells, g_strdup(probe->path ?: "-"));
    }

    int widths[COLUMNS] = {0};
    for (unsigned i = 0; i < cells->len; i++) {
        size_t width = MIN(strlen(cells->pdata[i]), WIDEST_PADDING);
        widths[i % COLUMNS] = MAX(widths[i % COLUMNS], (int)width);
    }
    for (unsigned i = 0; i < cells->len; i++) {
        bool last = i % COLUMNS == PATH;
        fprintf(out, "%-*s%s", last ? 0 : widths[i % COLUMNS], (char *)cells->pdata[i],
                last ? "\n" : "  ");
    }
}

static json_t *json_of(const struct listed_probe *probe)
{
    json_t *arguments = json_array();
    for (unsigned i = 0; i < probe->arguments->len; i++)
        json_array_append_new(arguments, json_pack("{ss ss?}", "type", argument_at(probe, i)->type,
                                                   "name", argument_at(probe, i)->name));
    return json_pack("{ss ss so ss ss si ss? ss?}", "provider", probe->provider, "name",
                     probe->name, "arguments", arguments, "state", state_names[probe->state],
                     "kind", probe->runtime ? "runtime" : "static", "sites", probe->sites, "path",
                     probe->path, "error", probe->error ? g_strerror(probe->error) : NULL);
}

void listing_print_json(const GPtrArray *listing, FILE *out)
{
    json_t *probes = json_array();
    for (unsigned i = 0; i < listing->len; i++)
        json_array_append_new(probes, json_of(listing->pdata[i]));
    json_auto_t *document = json_pack("{so}", "probes", probes);
    json_dumpf(document, out, JSON_INDENT(2));
    fputc('\n', out);
}
