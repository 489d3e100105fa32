/* After "SIZE@" comes $constant, %register, or any parts of displacement(base,index,scale). */
#include "usdt/operands.h"

#include <stdlib.h>
#include <sys/user.h>

#include "elf/symbols.h"

#define PLACE(name) offsetof(struct user_regs_struct, name)

/* Takes the name with its "%". Only %ah and its like have a shift. */
static bool parse_register(const char *text, int16_t *place, uint8_t *shift)
{
    static const struct {
        int16_t place;
        const char *names[5];
    } registers[] = {
        {PLACE(rax), {"rax", "eax", "ax", "al", "ah"}},
        {PLACE(rbx), {"rbx", "ebx", "bx", "bl", "bh"}},
        {PLACE(rcx), {"rcx", "ecx", "cx", "cl", "ch"}},
        {PLACE(rdx), {"rdx", "edx", "dx", "dl", "dh"}},
        {PLACE(rsi), {"rsi", "esi", "si", "sil"}},
        {PLACE(rdi), {"rdi", "edi", "di", "dil"}},
        {PLACE(rbp), {"rbp", "ebp", "bp", "bpl"}},
        {PLACE(rsp), {"rsp", "esp", "sp", "spl"}},
        {PLACE(r8), {"r8", "r8d", "r8w", "r8b"}},
        {PLACE(r9), {"r9", "r9d", "r9w", "r9b"}},
        {PLACE(r10), {"r10", "r10d", "r10w", "r10b"}},
        {PLACE(r11), {"r11", "r11d", "r11w", "r11b"}},
        {PLACE(r12), {"r12", "r12d", "r12w", "r12b"}},
        {PLACE(r13), {"r13", "r13d", "r13w", "r13b"}},
        {PLACE(r14), {"r14", "r14d", "r14w", "r14b"}},
        {PLACE(r15), {"r15", "r15d", "r15w", "r15b"}},
        {PLACE(rip), {"rip"}},
    };
    const size_t forms = G_N_ELEMENTS(registers->names);
    for (size_t i = 0; text[0] == '%' && i < G_N_ELEMENTS(registers) * forms; i++) {
        if (g_strcmp0(text + 1, registers[i / forms].names[i % forms]) == 0) {
            *place = registers[i / forms].place;
            *shift = i % forms == forms - 1 ? 8 : 0;
            return true;
        }
    }
    return false;
}

/* Adds up numbers and at most one symbol, as in "40+stats", and says whether it had a symbol. */
static bool parse_sum(const char *text, Elf *elf, int64_t *sum, bool *has_symbol)
{
    uint64_t total = 0;
    while (*text) {
        bool is_negative = *text == '-';
        text += is_negative || *text == '+';
        g_autofree char *term = g_strndup(text, strcspn(text, "+-"));
        char *end;
        uint64_t value = strtoull(term, &end, 0);
        if (!g_ascii_isdigit(*term) || *end) {
            if (is_negative || *has_symbol || !*term || !(value = elf_find_symbol(elf, term)))
                return false;
            *has_symbol = true;
        }
        total += is_negative ? -value : value;
        text += strlen(term);
    }
    *sum = (int64_t)total;
    return true;
}

static bool parse_registers(const char *text, struct operand *operand)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", 3);
    guint count = g_strv_length(parts);
    uint8_t shift;
    operand->scale = count == 3 ? strtoul(parts[2], NULL, 10) : 1;
    return count > 0 && (!*parts[0] || parse_register(parts[0], &operand->base, &shift)) &&
           (count == 1 || parse_register(parts[1], &operand->index, &shift));
}

static bool parse_place(const char *text, Elf *elf, uint64_t site, struct operand *operand,
                        uint8_t *shift)
{
    if (*text == '%')
        return parse_register(text, &operand->base, shift);
    operand->is_in_memory = *text != '$';
    g_auto(GStrv) parts = g_strsplit_set(text + !operand->is_in_memory, "()", 3);
    bool has_symbol = false;
    if (!parts[0] || !parse_sum(parts[0], elf, &operand->offset, &has_symbol) ||
        (parts[1] && !parse_registers(parts[1], operand)))
        return false;
    /* The pc is at the site during a hit, wherever the file has been loaded. */
    if (operand->base == PLACE(rip))
        operand->offset = (int64_t)((uint64_t)operand->offset - site);
    return operand->base != PLACE(rip) || has_symbol;
}

struct operand operand_parse(const char *text, Elf *elf, uint64_t site, struct operand_type *type)
{
    /* Early notes gave no size. */
    const char *at = strchr(text, '@');
    char *end = NULL;
    long size = at ? strtol(text, &end, 10) : (long)sizeof(long);
    *type = (struct operand_type){.is_signed = size < 0, .is_float = end && *end == 'f'};
    struct operand operand = {.base = NO_REGISTER, .index = NO_REGISTER};
    if (size < -8 || size > 8 ||
        !parse_place(at ? at + 1 : text, elf, site, &operand, &type->shift))
        return (struct operand){.base = NO_REGISTER, .index = NO_REGISTER};
    operand.size = labs(size);
    operand.may_be_text = size == sizeof(char *) && !type->is_float;
    return operand;
}
