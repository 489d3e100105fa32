#include "views/allocation_table.h"

#include "views/allocation_totals.h"
#include "views/amounts.h"
#include "views/columns.h"
#include "views/totals.h"

enum {
    SHOWN_TYPES = 8
};

void print_allocation_rate(const Profile *profile, FILE *out)
{
    struct allocation_rate rate = allocation_rate(profile);
    if (rate.samples == 0)
        return;
    struct amount all = amount_in_bytes((double)rate.bytes),
                  each_second = amount_in_bytes(rate.bytes_per_second);
    if (profile->measure != MEASURE_ALLOCATED)
        fprintf(out, "It allocated %s, at %s/s; `--measure allocated` shows where.\n", all.text,
                each_second.text);
    else
        fprintf(out, "It allocated %s/s%s.\n", each_second.text,
                profile->has_blocks ? "; `--measure live` shows what was not freed" : "");
}

void print_types(const Profile *profile, FILE *out)
{
    g_autoptr(GArray) types = type_totals(profile);
    if (types->len == 0)
        return;
    const struct type_total *rows = (const struct type_total *)types->data;
    uint64_t weight = profile_weight(profile);
    print_title(out, "Types");
    fprintf(out, "%7s %7s %12s  type\n", "bytes", "share", "objects");
    guint i = 0;
    for (; i < MIN(types->len, SHOWN_TYPES) && (i == 0 || is_worth_a_row(rows[i].bytes, weight));
         i++) {
        int used = fprintf(out, "%7s %6.1f%% %12.0f  ", amount_in_bytes((double)rows[i].bytes).text,
                           share(rows[i].bytes, weight), rows[i].objects);
        print_fitted(out, rows[i].name, page_width(out) - used);
        fputc('\n', out);
    }
    if (types->len > i)
        fprintf(out, "  ... and %u more\n", types->len - i);
}
