# What `record --alloc` preloads. It lives in programs that know nothing of it, so it is built the
# same way whatever the build: its jumps must be jumps, it brings no sanitizer, and it adds no lines
# or inlined frames to their profiles.
find_sources(sources *.c ../sys/posix.c ../sys/linux.c ../sys/clock_linux.c ../sys/handover_linux.c)
add_library(unspool-malloc MODULE ${sources})
target_include_directories(unspool-malloc PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
set_target_properties(unspool-malloc PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/unspool)
target_compile_options(unspool-malloc PRIVATE -O2 -g0 -fno-builtin -fno-sanitize=all -fno-lto
                       -fasynchronous-unwind-tables -fno-delete-null-pointer-checks)
target_link_options(unspool-malloc PRIVATE -fno-sanitize=all -Wl,-z,initfirst,-z,now,-z,defs)
target_link_libraries(unspool-malloc PRIVATE -pthread ${CMAKE_DL_LIBS})
