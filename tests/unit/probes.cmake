unit_test(probe unspool-static)
unit_test(probe_signature unspool-static)
