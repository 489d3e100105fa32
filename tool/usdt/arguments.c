/*
 * An SDT note gives an argument's size and sign, but not whether it is a string. So one of a
 * pointer's size is taken for a string while what it points at is text. If the first thing that it
 * points at is not, it is a number for good, since a structure can begin with a few letters by
 * chance.
 */
#include "usdt/arguments.h"

static bool is_text(const char *bytes, size_t size, bool is_cut)
{
    const char *end;
    enum {
        LONGEST_CHARACTER = 4
    };
    if (!g_utf8_validate_len(bytes, size, &end) &&
        !(is_cut && bytes + size - end < LONGEST_CHARACTER))
        return false;
    for (const char *c = bytes; c < end; c++)
        if (g_ascii_iscntrl(*c) && !g_ascii_isspace(*c))
            return false;
    return true;
}

static const struct excerpt *find_text(const struct hit_record *hit,
                                       const struct stack_window *copy, uint64_t address)
{
    for (size_t i = 0; i < MIN(hit->text_count, copy->excerpt_count); i++)
        if (copy->excerpts[i].start == address)
            return &copy->excerpts[i];
    return NULL;
}

static bool take_text(struct probe_site *site, unsigned number, const struct excerpt *piece,
                      GStringChunk *storage, usp_fxt_string *text)
{
    uint16_t bit = 1 << number;
    if (!piece || (site->are_not_text & bit))
        return false;
    *text = (usp_fxt_string){(const char *)piece->bytes, piece->size - 1};
    bool is_cut = piece->size > LONGEST_TEXT;
    if (text->size == 0)
        return site->were_text & bit;
    if (!is_text(text->bytes, text->size, is_cut)) {
        if (!(site->were_text & bit))
            site->are_not_text |= bit;
        return false;
    }
    site->were_text |= bit;
    if (is_cut) {
        const char *last = g_utf8_prev_char(text->bytes + text->size);
        g_autofree char *marked = g_strdup_printf("%.*s…", (int)(last - text->bytes), text->bytes);
        *text = usp_fxt_text(g_string_chunk_insert(storage, marked));
    }
    return true;
}

static void take_number(uint64_t bits, unsigned size, struct operand_type type, usp_fxt_arg *arg)
{
    unsigned unused = 64 - 8 * size;
    bits = bits >> type.shift << unused;
    arg->type = type.is_signed ? USP_FXT_INT64 : USP_FXT_UINT64;
    arg->value.u = type.is_signed ? (uint64_t)((int64_t)bits >> unused) : bits >> unused;
    if (type.is_float) {
        union {
            uint32_t bits;
            float value;
        } single = {(uint32_t)arg->value.u};
        arg->type = USP_FXT_DOUBLE;
        if (size == sizeof single)
            arg->value.d = single.value;
    }
}

void hit_arguments(struct probe_site *site, const struct hit_record *hit,
                   const struct stack_window *copy, GStringChunk *storage, usp_fxt_arg *arguments)
{
    static const char *const names[MAX_OPERANDS] = {"arg0", "arg1", "arg2",  "arg3",
                                                    "arg4", "arg5", "arg6",  "arg7",
                                                    "arg8", "arg9", "arg10", "arg11"};
    for (unsigned i = 0; i < site->arguments.count; i++) {
        const struct operand *operand = &site->arguments.operands[i];
        usp_fxt_arg *arg = &arguments[i];
        *arg = (usp_fxt_arg){usp_fxt_text(names[i]), USP_FXT_NULL};
        if (operand->size == 0 || (hit->unreadable >> i & 1))
            continue;
        if (operand->may_be_text &&
            take_text(site, i, find_text(hit, copy, hit->values[i]), storage, &arg->value.s))
            arg->type = USP_FXT_STRING;
        else
            take_number(hit->values[i], operand->size, site->types[i], arg);
    }
}
