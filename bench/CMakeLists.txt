# The programs that the scripts in this folder time.
pkg_check_modules(LTTNG_UST REQUIRED IMPORTED_TARGET lttng-ust)

# probes.py
add_executable(probe_cost probe_cost.c)
target_link_libraries(probe_cost PRIVATE unspool ${CMAKE_DL_LIBS})
# A loop of one cycle takes two if it straddles a cache line.
target_compile_options(probe_cost PRIVATE -falign-loops=64)

file(CONFIGURE OUTPUT empty_library.c CONTENT "")
add_library(empty_library MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty_library.c)

# sampling.py
add_executable(unwind_cost unwind_cost.c)
target_link_libraries(unwind_cost PRIVATE unspool-core)

add_executable(deep_stack deep_stack.c)
add_executable(time_taken time_taken.c)

# spans.py
add_executable(span-cost span_cost.c)
target_include_directories(span-cost PRIVATE . ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(span-cost PRIVATE unspool PkgConfig::LTTNG_UST -pthread)

add_executable(recorded-probe recorded_probe.c)
target_include_directories(recorded-probe PRIVATE . ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(recorded-probe PRIVATE unspool PkgConfig::LTTNG_UST)

add_executable(forked-workers forked_workers.c)
target_link_libraries(forked-workers PRIVATE unspool)

add_executable(fxt-read fxt_read.c)
target_link_libraries(fxt-read PRIVATE unspool)

# views.py
add_executable(big-recording big_recording.c)
target_link_libraries(big-recording PRIVATE unspool-core)

add_executable(report-subject report_subject.c)
target_compile_options(report-subject PRIVATE -fno-omit-frame-pointer -fno-optimize-sibling-calls)
