add_executable(tinyjit tinyjit.c ../tests/programs/jit_kit.c)
