# test_program(NAME [SOURCE...]) builds NAME.c for the end-to-end tests to observe.
function(test_program name)
  add_executable(${name} ${name}.c ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads)
endfunction()

include_parts()
