add_executable(big-recording big_recording.c)
target_link_libraries(big-recording PRIVATE unspool-core)

add_executable(report-subject report_subject.c)
target_compile_options(report-subject PRIVATE -fno-omit-frame-pointer -fno-optimize-sibling-calls)
