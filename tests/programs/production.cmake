test_program(busy_jit jit_kit.c)
target_compile_options(busy_jit PRIVATE -O2 -g)

test_program(witness)
target_link_libraries(witness PRIVATE unspool)
