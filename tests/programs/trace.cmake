test_program(traced)
target_link_libraries(traced PRIVATE unspool)

add_executable(traced-static traced.c)
target_link_libraries(traced-static PRIVATE unspool-static Threads::Threads)
if(NOT UNSPOOL_SANITIZE)
  target_link_options(traced-static PRIVATE -static -s -Wl,--gc-sections)
endif()

test_program(fxt_examples)
target_link_libraries(fxt_examples PRIVATE unspool)

test_program(switcher)
target_link_libraries(switcher PRIVATE unspool)
