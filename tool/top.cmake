pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw)
target_link_libraries(unspool-core PUBLIC PkgConfig::CURSES)
