unit_test(jit unspool-static)
