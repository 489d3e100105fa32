# Never built. It tells the linter how to parse the sources for other processors.
file(GLOB sdt_processors CONFIGURE_DEPENDS probe/sdt_linux_*.c)
add_library(sdt-processors OBJECT EXCLUDE_FROM_ALL ${sdt_processors})
target_include_directories(sdt-processors PRIVATE . ${PROJECT_SOURCE_DIR}/include)
