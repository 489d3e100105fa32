# Compiles each NAME.bpf.c into the command, as `struct bpf_image NAME_bpf`. Without clang or
# libbpf, each folder's without_bpf.c takes the place of the rest of it.
find_program(BPF_CLANG clang)
pkg_check_modules(LIBBPF IMPORTED_TARGET libbpf>=1.1)

if(NOT (UNSPOOL_BPF AND BPF_CLANG AND LIBBPF_FOUND))
  if(UNSPOOL_BPF)
    message(WARNING "Building without the bpf engine, which needs clang and libbpf 1.1")
  endif()
  find_sources(left_out capture/bpf/*.c usdt/*.c arch/*/sdt_operands.c)
  list(FILTER left_out EXCLUDE REGEX "without_bpf")
  set_source_files_properties(${left_out} PROPERTIES HEADER_FILE_ONLY ON)
  return()
endif()

find_sources(left_out */without_bpf.c */*/without_bpf.c)
set_source_files_properties(${left_out} PROPERTIES HEADER_FILE_ONLY ON)
target_link_libraries(unspool-core PUBLIC PkgConfig::LIBBPF)

find_sources(programs */*.bpf.c */*/*.bpf.c)
# -g gives the type information that libbpf relocates by.
set(bpf_flags --target=bpf -ffreestanding -O2 -g ${LIBBPF_CFLAGS} -I${CMAKE_CURRENT_SOURCE_DIR}
              -idirafter${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
if(unspool_arch STREQUAL aarch64)
  list(APPEND bpf_flags -D__TARGET_ARCH_arm64 -idirafter${CMAKE_SYSROOT}/usr/include)
endif()

# Never built: it only tells the linter, through compile_commands.json, how to read them.
add_library(bpf-for-linter OBJECT EXCLUDE_FROM_ALL ${programs})
target_compile_options(bpf-for-linter PRIVATE ${bpf_flags} -Wno-missing-prototypes)

foreach(program ${programs})
  get_filename_component(name ${program} NAME_WE)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${program} DEPFILE ${object}.d COMMAND_EXPAND_LISTS
                     WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                     COMMAND ${BPF_CLANG} ${bpf_flags} -Wall $<$<BOOL:${UNSPOOL_WERROR}>:-Werror>
                             -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fdebug-compilation-dir=.
                             -MD -MF ${object}.d -o ${object}
                             -c ${CMAKE_CURRENT_SOURCE_DIR}/${program})
  configure_file(capture/bpf/image.S.in ${name}_bpf.S @ONLY)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}_bpf.S
                              PROPERTIES OBJECT_DEPENDS ${object})
  target_sources(unspool-core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}_bpf.S)
endforeach()
