add_executable(probe_cost probe_cost.c)
target_link_libraries(probe_cost PRIVATE unspool ${CMAKE_DL_LIBS})
# A loop of one cycle takes two if it straddles a cache line.
target_compile_options(probe_cost PRIVATE -falign-loops=64)

file(CONFIGURE OUTPUT empty_library.c CONTENT "")
add_library(empty_library MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty_library.c)
