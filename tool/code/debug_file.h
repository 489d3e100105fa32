/* Where the symbols and DWARF of a stripped file are. Each gives NO_ELF_IMAGE if it finds none. */
#pragma once

#include "code/elf_image.h"

/* A file on this machine, by build id or by .gnu_debuglink. `path` is the stripped file's. */
struct elf_image debug_file_find(Elf *stripped, const char *path);

/* MiniDebugInfo: a compressed symbol table inside the file itself. */
struct elf_image debug_file_unpack(Elf *stripped);

/* From the servers in DEBUGINFOD_URLS. May take minutes. */
struct elf_image debug_file_download(GBytes *build_id);
