#include "views/amounts.h"

#include <inttypes.h>
#include <stdio.h>

#include "views/totals.h"

static struct amount G_GNUC_PRINTF(1, 2) amount_printf(const char *format, ...)
{
    struct amount amount;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(amount.text, sizeof amount.text, format, arguments);
    va_end(arguments);
    return amount;
}

struct amount amount_in_bytes(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1000;
    int decimals = unit == 0 ? 0 : (bytes < 99.95) + (bytes < 9.995);
    return amount_printf("%.*f %s", decimals, bytes, units[unit]);
}

struct amount amount_of(enum measure measure, uint64_t weight)
{
    return measure == MEASURE_TIME ? amount_printf("%" PRIu64, weight)
                                   : amount_in_bytes((double)weight);
}

struct amount amount_with_unit(enum measure measure, uint64_t weight)
{
    return measure == MEASURE_TIME ? amount_printf("%" PRIu64 " samples", weight)
                                   : amount_in_bytes((double)weight);
}

struct amount amount_among(enum measure measure, uint64_t weight, uint64_t whole)
{
    return measure == MEASURE_TIME ? amount_printf("%.1f%%", share(weight, whole))
                                   : amount_in_bytes((double)weight);
}
