unit_test(fxt unspool-static)
unit_test(timebase unspool-static)
unit_test(source unspool-core)
unit_test(pairs unspool-core)
