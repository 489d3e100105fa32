add_executable(unwind_cost unwind_cost.c)
target_link_libraries(unwind_cost PRIVATE unspool-core)

add_executable(time_taken time_taken.c)
