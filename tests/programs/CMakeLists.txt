# The programs that the end-to-end tests observe.

# test_program(NAME [FROM SOURCE...] [FLAGS FLAG...] [LINKS LIBRARY-OR-FLAG...] [MODULE])
# The source is NAME.c unless given. A MODULE is for dlopen().
function(test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg MODULE "" "FROM;FLAGS;LINKS")
  if(NOT arg_FROM)
    set(arg_FROM ${name}.c)
  endif()
  if(arg_MODULE)
    add_library(${name} MODULE ${arg_FROM})
  else()
    add_executable(${name} ${arg_FROM})
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/lib
                             ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE ${arg_FLAGS})
  target_link_libraries(${name} PRIVATE ${arg_LINKS} -pthread ${CMAKE_DL_LIBS})
endfunction()

# The tests know these programs' frames, so they are optimised whatever the build type.
set(known -O2 -g -fomit-frame-pointer)

# Native stacks.
test_program(known_stacks FLAGS ${known})
test_program(known_stacks_no_header FROM known_stacks.c FLAGS ${known} LINKS -Wl,--no-eh-frame-hdr)
test_program(known_stacks_gold FROM known_stacks.c FLAGS ${known} LINKS -fuse-ld=gold)
test_program(known_stacks_debug_frame FROM known_stacks.c
             FLAGS ${known} -fno-asynchronous-unwind-tables)
test_program(known_stacks_no_tables FROM known_stacks.c
             FLAGS ${known} -fno-asynchronous-unwind-tables -g0)
test_program(known_names FROM known_names.cpp FLAGS ${known})
test_program(known_plugin_a MODULE FROM known_plugin.c FLAGS -DPLUGIN=plugin_a -DPADDING=200)
test_program(known_plugin_b MODULE FROM known_plugin.c FLAGS -DPLUGIN=plugin_b -DPADDING=400)

# The engines.
test_program(bpf_cases FLAGS ${known})
test_program(restless FLAGS ${known})
test_program(polled_ring)
test_program(waiter FLAGS ${known})
test_program(waiter_frame_pointers FROM waiter.c FLAGS -O0 -g -fno-omit-frame-pointer)
test_program(witness LINKS unspool)
test_program(deny LINKS seccomp)
test_program(crowd FLAGS ${known})
test_program(multitude FLAGS ${known})
test_program(kernel_time FLAGS ${known})
test_program(rare_kernel_time FLAGS ${known})
test_program(transfers FLAGS ${known})
test_program(sanitized FLAGS -fsanitize=address LINKS -fsanitize=address)

# Allocations.
test_program(mallocs FLAGS ${known} -fno-builtin -Wno-use-after-free -Wno-unknown-warning-option)
test_program(news FROM news.cpp FLAGS ${known})
test_program(bad_guest)

# The command as -DUNSPOOL_BPF=OFF makes it. With the stand-ins first, the linker has no need of
# the rest, and this costs one link instead of a second build.
find_sources(stand_ins ../../tool/*/without_bpf.c ../../tool/*/*/without_bpf.c)
test_program(unspool-without-bpf FROM ../../tool/cli/main.c ${stand_ins}
             LINKS -Wl,--as-needed unspool-verbs)

test_program(push_files LINKS unspool-core)

# Generated code.
test_program(announcer LINKS unspool)
test_program(busy_jit FROM busy_jit.c jit_kit.c FLAGS -O2 -g)
test_program(crowded_jit FROM crowded_jit.c jit_kit.c LINKS unspool-static)
test_program(garbler MODULE)
test_program(other_kernel MODULE)
test_program(logging_jit FLAGS -O2)
test_program(known_jit FROM known_jit.c jit_kit.c FLAGS ${known} LINKS gcc_s unwind)
test_program(oversized FROM oversized.c oversized_x86_64.S jit_kit.c FLAGS ${known} LINKS gcc_s)
find_path(JNI_HEADERS jni.h PATHS /usr/lib/jvm/java-17-openjdk-amd64/include ENV JAVA_HOME
          PATH_SUFFIXES include)
if(JNI_HEADERS)
  test_program(java_callback MODULE FLAGS ${known})
  target_include_directories(java_callback SYSTEM PRIVATE ${JNI_HEADERS} ${JNI_HEADERS}/linux)
endif()

# Probes.
test_program(probe_host LINKS unspool)
test_program(probe_libbpf LINKS bpf)
test_program(probe_manners LINKS unspool stapsdt)
test_program(no_memory LINKS unspool)
test_program(probe_plugin MODULE LINKS unspool)
test_program(probe_threads LINKS unspool)
test_program(sdt_host FLAGS ${known})
test_program(sdt_plugin MODULE FROM sdt_host.c FLAGS -DPLUGIN)
foreach(library usdt usdt-static)
  test_program(${library}-user FROM usdt_user.c FLAGS -I${PROJECT_SOURCE_DIR}/lib/compat
               LINKS ${library})
endforeach()

# Spans.
test_program(fxt_examples LINKS unspool)
test_program(shop FROM ../recordings/shop.c FLAGS ${known} LINKS unspool-static)
test_program(switcher LINKS unspool)
test_program(traced LINKS unspool)
test_program(traced-static FROM traced.c LINKS unspool-static)
if(NOT UNSPOOL_SANITIZE)
  target_link_options(traced-static PRIVATE -static -s -Wl,--gc-sections)
endif()

# The library as it is built for macOS, linked against a stand-in for that system.
set(unspool_os darwin)
set(darwin_library sys/*.c fxt/*.c trace/*.c probe/*.c compat/usdt*.c)
list(TRANSFORM darwin_library PREPEND ../../lib/)
find_sources(darwin_sources ${darwin_library} darwin/*.c)
test_program(darwin-cases FROM ${darwin_sources}
             FLAGS -I${CMAKE_CURRENT_SOURCE_DIR}/darwin/include -includelibsystem.h
             LINKS -Wl,--wrap=openat,--wrap=ioctl)
# For the test that builds the same program for arm64.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/darwin-sources.txt "${darwin_sources}")
