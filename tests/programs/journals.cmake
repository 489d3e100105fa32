test_program(journal_jit)
target_compile_options(journal_jit PRIVATE -O2)
