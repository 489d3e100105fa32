find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL_DEPS REQUIRED IMPORTED_TARGET
                  glib-2.0 libdw libelf libprotobuf-c jansson zlib libzstd liblzma)
find_library(IBERTY iberty REQUIRED)
find_library(ZYDIS Zydis REQUIRED)

# Everything but the verbs, so that unit tests and benchmarks can link it.
find_sources(sources */*.c)
list(FILTER sources EXCLUDE REGEX "^cli/|\\.bpf\\.c$")
add_library(unspool-core STATIC ${sources})
target_include_directories(unspool-core PUBLIC . ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(unspool-core PUBLIC UNSPOOL_VERSION="${PROJECT_VERSION}")
target_link_libraries(unspool-core PUBLIC unspool-static PkgConfig::TOOL_DEPS ${IBERTY} ${ZYDIS} m)

find_sources(verbs cli/*.c)
add_executable(unspool-command ${verbs})
target_link_libraries(unspool-command PRIVATE unspool-core)
set_target_properties(unspool-command PROPERTIES
                      OUTPUT_NAME unspool RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS unspool-command)

include_parts()
