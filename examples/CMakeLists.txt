if(unspool_arch STREQUAL x86_64) # whose instructions it writes
  add_executable(tinyjit tinyjit.c)
  target_link_libraries(tinyjit PRIVATE unspool::unspool-static)
endif()
