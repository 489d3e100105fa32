#include "code/source.h"

#include "elf/elf_module.h"

uint64_t source_symbol(const struct source *source, const char *name)
{
    uint64_t address = elf_module_symbol(source->library->module, name);
    return address ? address + source->library->bias : 0;
}

uint64_t source_import(const struct source *source, const char *name)
{
    uint64_t slot = elf_find_import(elf_module_handle(source->library->module), name), address;
    return slot && PROCESS_READ(source_process(source), slot + source->library->bias, &address)
               ? address
               : 0;
}

struct range source_section(const struct source *source, const char *name)
{
    const section_header *section =
        elf_section_header(elf_find_section(elf_module_handle(source->library->module), name));
    uint64_t start = section ? section->sh_addr + source->library->bias : 0;
    return (struct range){start, start + (section ? section->sh_size : 0)};
}

struct site *source_frame(struct source *source, struct module *module, uint64_t address)
{
    struct process_context *context = source->map.context;
    if (context->woven_count == context->woven->len)
        g_ptr_array_add(context->woven, g_new(struct code_site, 1));
    struct code_site *frame = context->woven->pdata[context->woven_count++];
    *frame = (struct code_site){.module = module_ref(module), .address = address};
    return &frame->site;
}

void source_notice(struct source *source, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_ptr_array_add(source->map.context->notices, g_strdup_vprintf(format, args));
    va_end(args);
}
