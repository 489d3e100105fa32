unit_test(text unspool-core)
unit_test(names unspool-core)
unit_test(unwind unspool-core unwind_cases_x86_64.S)
