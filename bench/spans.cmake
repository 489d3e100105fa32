find_package(PkgConfig REQUIRED)
pkg_check_modules(LTTNG_UST REQUIRED IMPORTED_TARGET lttng-ust)

add_executable(span-cost span_cost.c)
target_include_directories(span-cost PRIVATE . ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(span-cost PRIVATE unspool PkgConfig::LTTNG_UST Threads::Threads)

add_executable(recorded-probe recorded_probe.c)
target_include_directories(recorded-probe PRIVATE .)
target_link_libraries(recorded-probe PRIVATE unspool PkgConfig::LTTNG_UST)

add_executable(fxt-read fxt_read.c)
target_link_libraries(fxt-read PRIVATE unspool)
