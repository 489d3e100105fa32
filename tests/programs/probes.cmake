foreach(program probe_host probe_manners probe_no_memory probe_threads)
  test_program(${program})
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(${program} PRIVATE unspool ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(probe_manners PRIVATE stapsdt)

add_library(probe_plugin MODULE probe_plugin.c)
target_link_libraries(probe_plugin PRIVATE unspool)

test_program(probe_libbpf)
target_link_libraries(probe_libbpf PRIVATE bpf)
