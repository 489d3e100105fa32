/* Where the symbols and DWARF of a stripped file are. Each gives NO_ELF_IMAGE if it finds none. */
#pragma once

#include "elf/image.h"

/* By build id or .gnu_debuglink. The stripped file is at `path` under `root` (process/root.h). */
struct elf_image debug_file_find(Elf *stripped, int root, const char *path);

/* By build id alone, under that root or ours; or else at `path`, which may be NULL. */
struct elf_image debug_file_with_id(GBytes *build_id, int root, const char *path);

/* MiniDebugInfo: a compressed symbol table inside the file itself. */
struct elf_image debug_file_unpack(Elf *stripped);

/* From the servers in DEBUGINFOD_URLS. May take minutes. `problem` is as for lines_open(). */
struct elf_image debug_file_download(GBytes *build_id, char **problem);
