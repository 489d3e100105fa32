/* After "SIZE@" comes a constant, a register, or [base], [base,offset] or [base,index]. */
#include "usdt/operands.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

static bool parse_number(const char *text, int64_t *number)
{
    char *end;
    text += *text == '#';
    *number = (int64_t)strtoull(text, &end, 0);
    return end != text && !*end;
}

static bool parse_register(const char *text, int16_t *place)
{
    guint64 number = REGISTER_SP;
    if (strcmp(text, "sp") != 0 &&
        !((*text == 'x' || *text == 'w') &&
          g_ascii_string_to_unsigned(text + 1, 10, 0, REGISTER_LINK, &number, NULL)))
        return false;
    *place = (int16_t)(number * WORD_SIZE);
    return true;
}

static bool parse_place(const char *text, struct operand *operand)
{
    if (*text != '[')
        return strcmp(text, "xzr") == 0 || strcmp(text, "wzr") == 0 ||
               parse_register(text, &operand->base) || parse_number(text, &operand->offset);
    operand->is_in_memory = true;
    operand->scale = 1;
    g_autofree char *inside = g_strndup(text + 1, strcspn(text + 1, "]"));
    g_auto(GStrv) parts = g_strsplit(inside, ",", 2);
    return parts[0] && parse_register(parts[0], &operand->base) &&
           (!parts[1] || parse_number(g_strstrip(parts[1]), &operand->offset) ||
            (*parts[1] == 'x' && parse_register(parts[1], &operand->index)));
}

struct operand operand_parse(const char *text, Elf *elf G_GNUC_UNUSED, uint64_t site G_GNUC_UNUSED,
                             struct operand_type *type)
{
    const char *at = strchr(text, '@');
    char *end = NULL;
    long size = at ? strtol(text, &end, 10) : (long)sizeof(long);
    *type = (struct operand_type){.is_signed = size < 0, .is_float = end && *end == 'f'};
    struct operand operand = {.base = NO_REGISTER, .index = NO_REGISTER};
    if (size < -8 || size > 8 || !parse_place(at ? at + 1 : text, &operand))
        return (struct operand){.base = NO_REGISTER, .index = NO_REGISTER};
    operand.size = labs(size);
    operand.may_be_text = size == sizeof(char *) && !type->is_float;
    return operand;
}
