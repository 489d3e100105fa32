/*
 * The `linux` target. A probe is a nop, and a note that gives its address, its semaphore and where
 * its arguments are. The header writes the note itself, so it needs no <sys/sdt.h>, and does not
 * force semaphores on that header's other users.
 *
 * The semaphores are weak definitions with SystemTap's names. A build may link the object of -G, as
 * it would on Solaris, or leave it out, as it would on macOS.
 */
#include "dscript/target.h"

static const char prelude[] =
    "#ifndef UNSPOOL_DTRACE_SDT\n"
    "#define UNSPOOL_DTRACE_SDT(provider, name, arguments) \\\n"
    "    \"990: nop\\n\" \\\n"
    "    \".pushsection .note.stapsdt, \\\"?\\\", \\\"note\\\"\\n\" \\\n"
    "    \".balign 4\\n\" \\\n"
    "    \".4byte 8, 992f - 991f, 3\\n\" \\\n"
    "    \".asciz \\\"stapsdt\\\"\\n\" \\\n"
    "    \"991: .dc.a 990b, _.stapsdt.base, \" provider \"_\" name \"_semaphore\\n\" \\\n"
    "    \".asciz \\\"\" provider \"\\\", \\\"\" name \"\\\", \\\"\" arguments \"\\\"\\n\" \\\n"
    "    \"992: .balign 4\\n\" \\\n"
    "    \".popsection\\n\" \\\n"
    "    \".ifndef _.stapsdt.base\\n\" \\\n"
    "    \".pushsection .stapsdt.base, \\\"aG\\\", \\\"progbits\\\", .stapsdt.base, comdat\\n\" "
    "\\\n"
    "    \".weak _.stapsdt.base\\n\" \\\n"
    "    \".hidden _.stapsdt.base\\n\" \\\n"
    "    \"_.stapsdt.base: .space 1\\n\" \\\n"
    "    \".size _.stapsdt.base, 1\\n\" \\\n"
    "    \".popsection\\n\" \\\n"
    "    \".endif\"\n"
    "\n"
    "/* A whole register is the one operand that every tracer can read. */\n"
    "#if __SIZEOF_POINTER__ == 8\n"
    "#define UNSPOOL_DTRACE_OPERAND(value) \"r\"((long)(value))\n"
    "#else\n"
    "#define UNSPOOL_DTRACE_OPERAND(value) \"nor\"(value)\n"
    "#endif\n"
    "/* %n negates the size, so that a signed argument's is negative. */\n"
    "#define UNSPOOL_DTRACE_ARGUMENT(type, value) \\\n"
    "    \"n\"(((type)-1 < (type)1 ? 1 : -1) * (int)sizeof(type)), "
    "UNSPOOL_DTRACE_OPERAND((type)(value))\n"
    "\n"
    "/* No tracer reads floating-point registers. */\n"
    "#define UNSPOOL_DTRACE_BITS(real, integer, value) \\\n"
    "    UNSPOOL_DTRACE_ARGUMENT(integer, __extension__({ \\\n"
    "        real real_ = (real)(value); \\\n"
    "        integer bits_; \\\n"
    "        __builtin_memcpy(&bits_, &real_, sizeof bits_); \\\n"
    "        bits_; \\\n"
    "    }))\n"
    "#endif\n";

static void write_prelude(GString *out, G_GNUC_UNUSED const dscript *script)
{
    g_string_append_printf(out, "%s\n%s", header_casts_prelude, prelude);
}

char *sdt_semaphore_name(const struct dprovider *provider, const struct dprobe *probe)
{
    return g_strdup_printf("%s_%s_semaphore", provider->name, probe->name);
}

static void write_operand(GString *out, const struct dtype *type, unsigned index)
{
    const char *scalar = header_scalar(type);
    if (type->value == DVALUE_FLOATING)
        g_string_append_printf(out, "UNSPOOL_DTRACE_BITS(%s, unsigned %s, arg%u)", scalar,
                               g_str_equal(scalar, "float") ? "int" : "long long", index);
    else if (type->value == DVALUE_UNKNOWN)
        g_string_append_printf(out, "UNSPOOL_DTRACE_ARGUMENT(%s, UNSPOOL_DTRACE_WORD((arg%u)))",
                               scalar, index);
    else
        g_string_append_printf(out, "UNSPOOL_DTRACE_ARGUMENT(%s, arg%u)", scalar, index);
}

static void write_probe(GString *out, const struct dprovider *provider, const struct dprobe *probe)
{
    g_autofree char *semaphore = sdt_semaphore_name(provider, probe);
    g_string_append_printf(
        out,
        "\nextern unsigned short %s;\n"
        "__attribute__((weak, used, visibility(\"hidden\"), section(\".probes\")))\n"
        "unsigned short %s = 0;\n"
        "#define %s_ENABLED() \\\n"
        "    ((int)__builtin_expect(*(volatile unsigned short *)&%s != 0, 0))\n",
        semaphore, semaphore, probe->macro, semaphore);

    header_define(out, probe);
    g_string_append_printf(out,
                           " \\\n    do { \\\n"
                           "        __asm__ __volatile__(UNSPOOL_DTRACE_SDT(\"%s\", \"%s\", \"",
                           provider->name, probe->name);
    for (unsigned i = 0; i < probe->parameters->len; i++)
        g_string_append_printf(out, "%s%%n%u@%%%u", i ? " " : "", 2 * i, 2 * i + 1);
    g_string_append(out, "\") : : \\\n            ");

    bool reads_memory = false;
    for (unsigned i = 0; i < probe->parameters->len; i++) {
        const struct dtype *type = &dprobe_parameter(probe, i)->type;
        reads_memory |= type->value != DVALUE_INTEGER && type->value != DVALUE_FLOATING;
        write_operand(out, type, i);
        g_string_append(out, ", \\\n            ");
    }
    /*
     * Naming the semaphore keeps it through garbage collection. The clobber keeps the stores to
     * whatever an argument points to, which the compiler would otherwise find dead.
     */
    g_string_append_printf(out, "\"m\"(%s)%s); \\\n    } while (0)\n", semaphore,
                           reads_memory ? " : \"memory\"" : "");
}

static void write_provider(GString *out, G_GNUC_UNUSED const dscript *script,
                           const struct dprovider *provider)
{
    for (unsigned i = 0; i < provider->probes->len; i++)
        write_probe(out, provider, provider->probes->pdata[i]);
}

const struct dtarget sdt_target = {"linux", header_check_scalars, write_prelude, write_provider};
