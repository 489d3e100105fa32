find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL_DEPS REQUIRED IMPORTED_TARGET
                  glib-2.0 libdw libelf libprotobuf-c jansson zlib libzstd liblzma)
find_library(IBERTY iberty REQUIRED)
find_library(ZYDIS Zydis REQUIRED)

# Everything but the verbs, so that unit tests and benchmarks can link it.
add_library(unspool-core STATIC
  base/error.c
  base/text.c
)
target_include_directories(unspool-core PUBLIC . ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(unspool-core PUBLIC UNSPOOL_VERSION="${PROJECT_VERSION}")
target_link_libraries(unspool-core PUBLIC PkgConfig::TOOL_DEPS ${IBERTY} ${ZYDIS} m)

add_executable(unspool-command
  cli/cli.c
  cli/main.c
)
target_link_libraries(unspool-command PRIVATE unspool-core)
set_target_properties(unspool-command PROPERTIES
                      OUTPUT_NAME unspool RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS unspool-command)
