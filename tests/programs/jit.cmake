test_program(crowded_jit jit_kit.c)
target_link_libraries(crowded_jit PRIVATE unspool-static)

test_program(announcer)
target_link_libraries(announcer PRIVATE unspool)
