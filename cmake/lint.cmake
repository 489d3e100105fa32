# Never built. It tells the linter, through compile_commands.json, how to parse the sources for
# other processors and the program that runs on a Mac.
file(GLOB foreign_sources CONFIGURE_DEPENDS lib/probe/sdt_arch_*.c scripts/macos/*.c)
add_library(foreign-for-linter OBJECT EXCLUDE_FROM_ALL ${foreign_sources})
target_include_directories(foreign-for-linter PRIVATE lib include)
