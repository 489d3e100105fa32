#include "views/function_rows.h"

#include <glib.h>

#include "views/columns.h"

enum {
    MODULE_WIDTH = 20,
    NARROWEST_NAME = 12
};

static void print_names(FILE *out, int room, const char *name, const char *module)
{
    if (room > 2 * MODULE_WIDTH) {
        int width = room - MODULE_WIDTH - 1;
        fprintf(out, "%*s ", width - print_function(out, name, width), "");
        print_fitted(out, module, MODULE_WIDTH);
    } else {
        print_function(out, name, MAX(room, NARROWEST_NAME));
    }
    fputc('\n', out);
}

void print_function_heading(FILE *out, int width)
{
    print_names(out, width - fprintf(out, "   self   total  "), "function", "module");
}

void print_function_row(FILE *out, int width, struct amount self, struct amount total,
                        const char *name, const char *module)
{
    print_names(out, width - fprintf(out, "%7s %7s  ", self.text, total.text), name, module);
}
