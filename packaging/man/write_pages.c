/* write-pages TEMPLATE FOLDER: makes the command's man pages from the tables that --help prints. */
#include <stdio.h>
#include <string.h>

#include "cli/verbs.h"

/* Writes whole lines, with what is in backquotes in bold. */
static void add_text(GString *page, const char *text)
{
    bool is_bold = false;
    g_string_append(page, "\\&");
    for (; *text; text++) {
        if (*text == '`')
            g_string_append(page, (is_bold = !is_bold) ? "\\fB" : "\\fP");
        else if (*text == '\n')
            g_string_append(page, "\n\\&");
        else if (strchr("-\\", *text))
            g_string_append(page, *text == '-' ? "\\-" : "\\e");
        else if (strchr("'~", *text))
            g_string_append(page, *text == '~' ? "\\(ti" : "\\(aq");
        else
            g_string_append_c(page, *text);
    }
    g_string_append_c(page, '\n');
}

static void add_options(GString *page, const struct option_group *group)
{
    g_autofree char *title = g_ascii_strup(group->title, -1);
    g_string_append_printf(page, ".SH %s\n", title);
    for (const Option *option = group->options; option->help; option++) {
        g_autofree char *label = option_label(option);
        g_string_append(page, ".TP\n.B ");
        add_text(page, label);
        add_text(page, option->help);
    }
}

static GString *verb_page(const struct verb *verb)
{
    g_autofree char *title = g_ascii_strup(verb->name, -1);
    GString *page = g_string_new(NULL);
    g_string_printf(page, ".TH UNSPOOL\\-%s 1 \"\" \"unspool " UNSPOOL_VERSION "\"\n.nh\n.ad l\n",
                    title);
    g_string_append_printf(page, ".SH NAME\nunspool\\-%s \\- %s\n", verb->name, verb->summary);
    g_string_append_printf(page, ".SH SYNOPSIS\n.B unspool %s\n", verb->name);
    add_text(page, verb->synopsis);
    g_string_append(page, ".SH DESCRIPTION\n");
    add_text(page, verb->description);
    for (const struct option_group *group = verb->groups; group->title; group++)
        add_options(page, group);
    g_string_append(page, ".SH EXAMPLE\n.EX\n");
    add_text(page, verb->example);
    g_string_append_printf(page,
                           ".EE\n.SH SEE ALSO\n.BR unspool (1),\nand for the whole topic,\n"
                           ".IR \\%%PREFIX/share/doc/unspool/docs/%s .\n",
                           verb->page);
    return page;
}

static bool save(const char *folder, const char *name, const GString *page, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.1", folder, name);
    return g_file_set_contents(path, page->str, -1, error);
}

static bool write_pages(const char *template, const char *folder, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        g_autofree char *name = g_strconcat("unspool-", (*verb)->name, NULL);
        g_autoptr(GString) page = verb_page(*verb);
        if (!save(folder, name, page, error))
            return false;
        g_string_append_printf(list, ".TP\n.BR unspool\\-%s (1)\n", (*verb)->name);
        add_text(list, (*verb)->summary);
    }

    g_autofree char *text = NULL;
    if (!g_file_get_contents(template, &text, NULL, error))
        return false;
    g_autoptr(GString) overview = g_string_new(text);
    g_string_replace(overview, "@VERSION@", UNSPOOL_VERSION, 0);
    g_string_replace(overview, "@VERBS@\n", list->str, 0);
    return save(folder, "unspool", overview, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (argc != 3) {
        fputs("usage: write-pages TEMPLATE FOLDER\n", stderr);
        return EXIT_USAGE;
    }
    return write_pages(argv[1], argv[2], &error) ? EXIT_SUCCESS : cli_fail(error);
}
