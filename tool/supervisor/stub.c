#include "supervisor/stub.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>

#include "arch/machine.h"

enum {
    STUB_ROOM = 2 * sizeof(Elf64_Shdr)
};

/* After the image or, if that fills its last page, over section headers that nobody uses. */
static uint64_t stub_offset(void)
{
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    uint64_t end = vdso ? vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr) : 0;
    return -end % PAGE_BYTES >= STUB_ROOM ? end : end - sizeof(Elf64_Shdr) - STUB_ROOM;
}

static bool is_at(struct stub stub, struct process thread, uint64_t address)
{
    uint8_t found[STUB_ROOM];
    return process_read_all(&thread, address, found, stub.end - stub.start) &&
           memcmp(found, stub.start, stub.end - stub.start) == 0;
}

const uint8_t *stub_place(struct stub stub, struct process thread, uint64_t pc)
{
    uint64_t offset = (pc - stub_offset()) % PAGE_BYTES;
    bool is_inside = offset < (size_t)(stub.end - stub.start) && is_at(stub, thread, pc - offset);
    return is_inside ? stub.start + offset : NULL;
}

uint64_t stub_install(struct stub stub, struct process thread)
{
    uint64_t vdso = process_auxiliary(&thread, AT_SYSINFO_EHDR), address = vdso + stub_offset();
    char magic[SELFMAG];
    if (!PROCESS_READ(&thread, vdso, &magic) || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return 0;
    if (is_at(stub, thread, address))
        return address;
    long words[STUB_ROOM / sizeof(long)] = {0};
    memcpy(words, stub.start, stub.end - stub.start);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (ptrace(PTRACE_POKETEXT, thread.tid, address + i * sizeof(long), words[i]) != 0)
            return 0;
    return address;
}

bool stub_put_data(struct process thread, uint64_t address, const void *bytes, size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    ptrace(PTRACE_POKEDATA, thread.tid, address, 0); /* only this can make a stack grow */
    return process_vm_writev(thread.tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
