unit_test(text unspool-core)
