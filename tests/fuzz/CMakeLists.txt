# Each NAME_fuzz.c is a libFuzzer target. Other builds only tell the linter how to parse them.
file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
list(TRANSFORM targets REPLACE "\\.c$" "")

add_library(fuzz-common STATIC EXCLUDE_FROM_ALL fuzz.c ../programs/jit_kit.c)
target_link_libraries(fuzz-common PUBLIC unspool-core)
add_custom_target(fuzz-targets)
foreach(target ${targets})
  add_executable(${target} EXCLUDE_FROM_ALL ${target}.c)
  target_link_libraries(${target} PRIVATE fuzz-common)
  target_compile_options(${target} PRIVATE -Wno-unused-parameter)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz-targets ${target})
endforeach()

# Otherwise a stand-in that has been renamed goes unused, and the linker says nothing.
function(stand_in_for target)
  foreach(name ${ARGN})
    target_link_options(${target} PRIVATE -Wl,--wrap=${name},--require-defined=__wrap_${name})
  endforeach()
endfunction()

stand_in_for(dscript_fuzz toolchain_run)
stand_in_for(jit_fuzz process_vm_readv source_symbol source_section)
foreach(target jitdump_fuzz perf_map_fuzz)
  target_sources(${target} PRIVATE jit_log.c)
endforeach()
stand_in_for(runtime_fuzz mapping_open)
target_link_libraries(runtime_fuzz PRIVATE captures)
