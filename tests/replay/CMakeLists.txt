add_library(captures STATIC capture.c)
target_link_libraries(captures PUBLIC unspool-core)
target_link_options(captures INTERFACE -Wl,--wrap=process_vm_readv,--wrap=g_file_get_contents)

add_executable(replay replay.c)
target_link_libraries(replay PRIVATE captures)
