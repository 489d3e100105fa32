# Optimised whatever the build type, since the tests know these programs' frames.
function(known_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

known_program(known_stacks known_stacks.c)

known_program(known_stacks_no_header known_stacks.c)
target_link_options(known_stacks_no_header PRIVATE -Wl,--no-eh-frame-hdr)

known_program(known_stacks_gold known_stacks.c)
target_link_options(known_stacks_gold PRIVATE -fuse-ld=gold)

known_program(known_stacks_debug_frame known_stacks.c)
target_compile_options(known_stacks_debug_frame PRIVATE -fno-asynchronous-unwind-tables)

known_program(known_stacks_no_tables known_stacks.c)
target_compile_options(known_stacks_no_tables PRIVATE -fno-asynchronous-unwind-tables -g0)

known_program(known_jit known_jit.c jit_kit.c)
target_link_libraries(known_jit PRIVATE gcc_s unwind)

known_program(waiter waiter.c)
known_program(waiter_frame_pointers waiter.c)
target_compile_options(waiter_frame_pointers PRIVATE -O0 -fno-omit-frame-pointer)

enable_language(CXX)
known_program(known_names known_names.cpp)

add_library(known_plugin_a MODULE known_plugin.c)
target_compile_definitions(known_plugin_a PRIVATE PLUGIN=plugin_a PADDING=200)
add_library(known_plugin_b MODULE known_plugin.c)
target_compile_definitions(known_plugin_b PRIVATE PLUGIN=plugin_b PADDING=400)

test_program(deny)
target_link_libraries(deny PRIVATE seccomp)
known_program(restless restless.c)
