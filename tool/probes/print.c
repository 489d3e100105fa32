#include "probes/print.h"

#include <jansson.h>

static const char *const state_names[] = {
    [PROBE_UNKNOWN] = "unknown", [PROBE_DISABLED] = "disabled",
    [PROBE_ENABLED] = "enabled", [PROBE_UNPUBLISHED] = "unpublished",
    [PROBE_HIDDEN] = "hidden",   [PROBE_UNLOADED] = "unloaded",
};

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
        const struct probe_argument *argument = listed_argument(probe, i);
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
        json_array_append_new(arguments,
                              json_pack("{ss ss?}", "type", listed_argument(probe, i)->type, "name",
                                        listed_argument(probe, i)->name));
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
