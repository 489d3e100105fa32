pkg_check_modules(LINKED REQUIRED IMPORTED_TARGET
                  glib-2.0>=2.74 libdw libelf libprotobuf-c jansson ncursesw zlib libzstd liblzma)
find_library(IBERTY iberty REQUIRED)
if(unspool_arch STREQUAL x86_64)
  find_library(ZYDIS Zydis REQUIRED)
endif()
# Only their headers: the command loads these when it needs them.
pkg_check_modules(LOADED REQUIRED libcurl libmicrohttpd)

# Everything but the verbs, so that unit tests and benchmarks can link it.
find_sources(sources */*.c */*/*.c)
list(FILTER sources EXCLUDE REGEX "^cli/|\\.bpf\\.c$")
# Of a runtime that is not read here, only what explains that and opens its recordings.
find_sources(unported runtimes/*/unported_*.c)
foreach(file ${unported})
  get_filename_component(folder ${file} DIRECTORY)
  list(FILTER sources EXCLUDE REGEX "^${folder}/")
  find_sources(kept ${file} ${folder}/terms.c)
  list(APPEND sources ${kept})
endforeach()
list(APPEND sources runtimes/julia/names.c) # which are in files too
list(REMOVE_DUPLICATES sources)
add_library(unspool-core STATIC ${sources} ../lib/alloc/preload.c)
target_include_directories(unspool-core PUBLIC . ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(unspool-core SYSTEM PRIVATE ${LOADED_INCLUDE_DIRS})
target_link_libraries(unspool-core PUBLIC unspool-static PkgConfig::LINKED ${IBERTY} ${ZYDIS} m)
include(bpf.cmake)
include(malloc.cmake)
include(page.cmake)
include(protobuf.cmake)

# A library, because the man pages are made from it too.
find_sources(verbs cli/*.c)
list(REMOVE_ITEM verbs cli/main.c)
add_library(unspool-verbs STATIC ${verbs})
target_link_libraries(unspool-verbs PUBLIC unspool-core)

add_executable(unspool-command cli/main.c)
target_link_libraries(unspool-command PRIVATE unspool-verbs)
set_target_properties(unspool-command PROPERTIES
                      OUTPUT_NAME unspool RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(standalone.cmake)

# `dtrace` is a link in a folder of its own, so that it shadows nothing until it is put on PATH.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/unspool)
file(CREATE_LINK ../../unspool ${PROJECT_BINARY_DIR}/libexec/unspool/dtrace SYMBOLIC)
