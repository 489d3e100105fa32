add_executable(tinyjit tinyjit.c)
target_link_libraries(tinyjit PRIVATE unspool::unspool-static)
