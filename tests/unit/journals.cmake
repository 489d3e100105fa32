unit_test(journal unspool-core)
